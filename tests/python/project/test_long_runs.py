"""Memory stays flat over a long run whose shapes, hooks and programs keep changing."""

from support.graphs import run_alone

RUN = """
import gc, os, random
import oarlock as paddle
from oarlock import nn

net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
adam = paddle.optimizer.Adam(parameters=net.parameters())
data = paddle.rand([4000, 3])
loss_of = lambda x: net(x).square().mean()
modes = [loss_of, *(paddle.jit.to_static(loss_of, full_graph=full) for full in (False, True))]


def run(steps):
    for step in range(steps):
        # Mostly a few sizes, which are replayed; and ever new ones, which fill the caches.
        rows = random.randrange(1, 4000 if step % 10 == 0 else 9)
        is_new = step % 1000 == 0
        function = paddle.jit.to_static(loss_of) if is_new else modes[step % 3]
        loss = function(data[:rows])
        loss.register_hook(lambda gradient, kept=loss.detach(): gradient)
        passing = net[0].weight.register_hook(lambda gradient: gradient * 1)
        loss.backward()
        passing.remove()
        adam.step()
        adam.clear_grad()
    gc.collect()
    paddle.device.empty_cache()
    resident = int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return resident, paddle.device.memory_stats()["allocated_bytes"]


random.seed(0)
before, after = run(40_000), run(160_000)
# The smallest leak, 16 bytes a step, would come to 2.5 MB.
assert after[0] - before[0] < 2_000_000 and after[1] - before[1] < 100_000, (before, after)
"""


def test_200000_steps():
    run_alone(RUN)
