"""What a save leaves when it is killed or fails."""

import fcntl
import os
import resource
import signal
import socket
import time

import pytest

import oarlock as paddle
from oarlock import nn
from oarlock._atomic_files import replacing
from support.confinement import check_confined, run_confined

STATE = {"w": paddle.ones([100_000])}
SAVES = {
    "pickle": lambda path: paddle.save(STATE, path),
    "safetensors": lambda path: paddle.save_safetensors(STATE, path),
    "program": lambda path: paddle.jit.save(nn.Linear(300, 300), path, [paddle.ones([1, 300])]),
}


def limit_files(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("name", SAVES)
def test_a_killed_save_leaves_nothing_after_the_next_one(name, tmp_path):
    def die_while_saving(_):
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        limit_files(50_000)
        SAVES[name](str(tmp_path / "killed"))

    assert run_confined(die_while_saving, [None]) == [(None, "it crashes with SIGXFSZ")]
    paddle.save(1, tmp_path / "next")
    assert os.listdir(tmp_path) == ["next"]


@pytest.mark.parametrize("name", SAVES)
def test_a_save_removes_only_abandoned_temporary_files(name, tmp_path):
    def leave(host, number, age=0):
        path = tmp_path / f".oarlock-{host}-{number}.tmp"
        path.touch()
        os.utime(path, (time.time() - age,) * 2)
        return path

    here, week = socket.gethostname(), 7 * 24 * 3600
    abandoned = [leave(here, 0), leave("elsewhere", 1, week)]
    in_use = [leave(here, 2, week), leave("elsewhere", 3)]
    with open(in_use[0]) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        SAVES[name](str(tmp_path / "state"))
    assert [path.exists() for path in abandoned + in_use] == [False, False, True, True]


@pytest.mark.parametrize("existed", [False, True])
def test_a_failed_rename_undoes_the_one_before(existed, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    if existed:
        first.write_bytes(b"old")
    with pytest.raises(IsADirectoryError), replacing(str(first), str(second)) as streams:
        streams[0].write(b"new")
        second.mkdir()
    files = {path.name: path.read_bytes() for path in tmp_path.iterdir() if path != second}
    assert files == ({"first": b"old"} if existed else {})


def test_a_link_to_an_absent_file_stays_a_link(tmp_path):
    (tmp_path / "link").symlink_to("folder/target")
    paddle.save(1, tmp_path / "link")
    assert paddle.load(tmp_path / "folder" / "target") == 1


def trained_model(optimizer):
    with paddle.utils.unique_name.guard():
        model = paddle.Model(nn.Linear(100, 100))
    model.prepare(optimizer(0.1, parameters=model.parameters()), nn.MSELoss())
    model.train_batch([paddle.ones([2, 100])], [paddle.ones([2, 100])])
    return model


def test_a_failed_save_of_a_model_keeps_both_files(tmp_path):
    def contents():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    def save_to_a_full_disk():
        limit_files(60_000)  # Room for the weights, and not for the optimizer's two moments.
        with pytest.raises(OSError, match="too large"):
            trained_model(paddle.optimizer.Adam).save(tmp_path / "last")

    trained_model(paddle.optimizer.Adam).save(tmp_path / "last")
    before = contents()
    check_confined(save_to_a_full_disk)
    assert contents() == before


def test_an_optimizer_without_state_leaves_no_stale_one(tmp_path):
    trained_model(paddle.optimizer.Adam).save(tmp_path / "last")
    trained_model(paddle.optimizer.SGD).save(tmp_path / "last")
    assert paddle.load(tmp_path / "last.pdopt") == {}
    trained_model(paddle.optimizer.Adam).load(tmp_path / "last")


def test_a_failed_load_of_a_model_changes_nothing(tmp_path):
    trained_model(paddle.optimizer.Adam).save(tmp_path / "last")
    (tmp_path / "last.pdopt").write_bytes(b"")
    model = trained_model(paddle.optimizer.Adam)
    before = model.network.weight.tolist()
    with pytest.raises(ValueError, match="empty"):
        model.load(tmp_path / "last")
    assert model.network.weight.tolist() == before
