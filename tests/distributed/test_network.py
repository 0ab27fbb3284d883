"""Two ranks that can reach each other only by TCP, each in a network namespace of its own."""

import subprocess
import sys

import pytest

from jobs import output_of, run, script

# It runs inside a namespace that `unshare` has made, so nothing outlives it, or touches the
# machine's own network. mpiexec takes the second namespace for another host.
SET_UP = """
set -e
unshare --net --uts sleep 300 >/dev/null 2>&1 &
other=$!
trap 'kill $other' EXIT
while [ "$(readlink /proc/$other/ns/net)" = "$(readlink /proc/$$/ns/net)" ]; do sleep 0.05; done
ip link add near type veth peer name far netns $other
ip address add 10.99.0.1/24 dev near
ip link set near up
ip link set lo up
there="nsenter --net=/proc/$other/ns/net --uts=/proc/$other/ns/uts"
$there hostname far
$there ip address add 10.99.0.2/24 dev far
$there ip link set far up
$there ip link set lo up
printf '#!/bin/sh\\nshift\\nexec %s sh -c "$*"\\n' "$there" > enter
chmod +x enter
mpiexec --allow-run-as-root --host 10.99.0.1,10.99.0.2 --mca plm_rsh_agent "$PWD/enter" -n 2 "$@"
grep near /proc/net/dev
"""
NAMESPACE = ["unshare", "--user", "--map-root-user", "--net"]


def test_training_over_tcp(tmp_path):
    probe = [*NAMESPACE, "ip", "link", "add", "near", "type", "veth", "peer", "name", "far"]
    if refusal := subprocess.run(probe, capture_output=True, text=True).stderr:
        pytest.skip(f"this user cannot make network namespaces: {refusal}")
    code = """
    model = paddle.DataParallel(paddle.nn.Linear(1000, 1000))
    for step in range(3):
        model.clear_gradients()
        model(paddle.full([1000], rank + step)).sum().backward()
        assert (model.parameters()[0].grad == step + 0.5).all()
    places = []
    dist.all_gather_object(places, os.readlink("/proc/self/ns/net"))
    assert places[0] != places[1]
    """
    command = [*NAMESPACE, "sh", "-c", SET_UP, "sh", sys.executable, script(tmp_path, code)]
    network = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_oob_tcp_if_include": "10.99.0.0/24"}
    counters = output_of(run(command, tmp_path, **network)).splitlines()[-1]
    assert int(counters.partition(":")[2].split()[0]) > 3 * 4_000_000  # The bytes received.
