"""A job with a faulty rank ends by itself, says why, and leaves nothing behind."""

import re

import numpy as np
import pytest

from jobs import failure_of, launch, output_of

LOOP = """
dist.init_parallel_env()
paddle.set_flags({{"FLAGS_collective_timeout": {timeout}}})
x = paddle.ones([4])
for step in range(5):
    if rank == 1 and step == 2:
        time.sleep(0.5)
        {fault}
    dist.all_reduce(x)
"""
THIRD = r"all_reduce #3 of group 0 \(float32 \[4\], sum\)"


def with_fault(folder, fault, timeout=2, ranks=3):
    return launch(folder, ranks, LOOP.format(fault=fault, timeout=timeout))


@pytest.mark.parametrize(("fault", "status"), [("raise KeyError('oops')", 1), ("sys.exit(7)", 7)])
def test_a_rank_that_raises(tmp_path, fault, status):
    done = with_fault(tmp_path, fault, timeout=0)
    assert done.returncode == status
    assert re.search(r"rank 1 ends the job. It has failed.*its last was all_reduce #2", done.stdout)
    assert ("KeyError: 'oops'" in done.stdout) == (status == 1)


@pytest.mark.parametrize(
    "fault",
    ["task = dist.irecv(x, 0); raise KeyError", "(lambda task: sys.exit(3))(dist.irecv(x, 0))"],
)
def test_a_rank_that_raises_with_a_task_under_way(tmp_path, fault):
    assert "It has failed, and is in recv" in failure_of(with_fault(tmp_path, fault, timeout=0))


def test_a_rank_that_is_killed(tmp_path):
    output = failure_of(with_fault(tmp_path, "os.kill(os.getpid(), signal.SIGKILL)", timeout=0))
    assert re.search(r"rank 1 .*signal 9", output)
    assert re.search(rf"rank [02] was told to stop. It is in {THIRD}", output)


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ("time.sleep(1000)", "is in no collective; its last was all_reduce #2"),
        ("os.kill(os.getpid(), signal.SIGSTOP)", "no answer"),
        ("sys.exit(0)", "is in the wait at its program's end"),
        ("dist.recv(x, 2)", r"is in recv of group 0 \(float32 \[4\], from rank 2\)"),
    ],
)
def test_a_rank_that_falls_silent(tmp_path, fault, finding):
    output = failure_of(with_fault(tmp_path, fault))
    assert re.search(rf"rank [02] ends the job. It has waited 2 s in {THIRD}", output)
    assert re.search(rf"rank 1: {finding}", output)


def test_a_rank_that_never_joins(tmp_path):
    code = "time.sleep(1000) if rank else dist.init_parallel_env()"
    output = failure_of(launch(tmp_path, 2, code, FLAGS_collective_timeout="3"))
    assert "waited 3 s for the others to call init_parallel_env" in output


def test_a_groups_own_timeout_ends_a_task_that_nobody_waits_for(tmp_path):
    code = """
    import datetime
    group = dist.new_group(timeout=datetime.timedelta(seconds=1))
    if rank == 0:
        task = dist.broadcast(paddle.ones([2]), 1, group, sync_op=False)
    time.sleep(1000)
    """
    assert "waited 1 s in broadcast #1 of group 1" in failure_of(launch(tmp_path, 2, code))


@pytest.mark.parametrize("stops", [False, True])
def test_a_rank_may_work_on_after_the_last_collective_unless_it_stops(tmp_path, stops):
    code = f"""
    dist.barrier()
    paddle.set_flags({{"FLAGS_collective_timeout": 1}})
    if rank == 0:
        os.kill(os.getpid(), signal.SIGSTOP) if {stops} else time.sleep(3)
        print("saved")
    """
    done = launch(tmp_path, 2, code)
    assert "rank 0: no answer" in failure_of(done) if stops else output_of(done) == "saved\n"


@pytest.mark.parametrize(
    ("other", "named"),
    [
        ("dist.broadcast(x, 0)", r"broadcast \(float32 \[2, 3\], from rank 0\)"),
        ("dist.all_reduce(x.T)", r"all_reduce \(float32 \[3, 2\], sum\)"),
        ("dist.all_reduce(x.astype('int32'))", r"all_reduce \(int32 \[2, 3\], sum\)"),
        ("dist.all_reduce(x, dist.ReduceOp.PROD)", r"all_reduce \(float32 \[2, 3\], product\)"),
        ("dist.barrier()", "barrier"),
    ],
)
def test_the_flag_catches_calls_that_differ(tmp_path, other, named):
    code = f"x = paddle.ones([2, 3])\n{other} if rank == 1 else dist.all_reduce(x)"
    output = failure_of(launch(tmp_path, 3, code, FLAGS_check_collectives="1"))
    assert re.search(r"rank 0, 2: all_reduce \(float32 \[2, 3\], sum\)", output)
    assert re.search(rf"rank 1: {named}", output)


@pytest.mark.parametrize(
    "call",
    [
        "dist.broadcast(paddle.ones([9 - rank]), 0)",
        "dist.broadcast(paddle.ones([9 + rank]), 0)",
        "dist.all_reduce(paddle.ones([3], ['float32', 'int32'][rank]))",
        "dist.all_reduce(paddle.ones([3]), [dist.ReduceOp.SUM, dist.ReduceOp.MAX][rank])",
    ],
)
def test_calls_that_differ_give_no_result_and_point_to_the_flag(tmp_path, call):
    output = failure_of(launch(tmp_path, 2, call))
    assert re.search(
        r"#1 .* failed on rank \d: the ranks called different .*FLAGS_check_coll", output
    )


def test_a_forked_worker_is_no_rank_and_ends_with_the_job(tmp_path):
    code = """
    class Data(paddle.io.Dataset):
        def __len__(self):
            return 100

        def __getitem__(self, index):
            try:
                dist.barrier()
            except RuntimeError as error:
                return np.array(["is no rank" in str(error)])

    dist.init_parallel_env()
    for step, refusals in enumerate(paddle.io.DataLoader(Data(), num_workers=2)):
        print("refused", refusals.item())
        dist.barrier()
        if rank == 1 and step == 2:
            os.kill(os.getpid(), signal.SIGKILL)
    """
    assert failure_of(launch(tmp_path, 2, code)).count("True") >= 6


def test_a_restart_from_the_last_checkpoint_continues_the_run(tmp_path):
    code = """
    name, fatal_epoch = sys.argv[1], int(sys.argv[2])
    paddle.seed(0)
    data = paddle.io.TensorDataset([paddle.rand([24, 3]), paddle.rand([24, 1])])
    paddle.seed(rank)
    layers = paddle.nn.Linear(3, 8), paddle.nn.SyncBatchNorm(8), paddle.nn.Dropout()
    model = paddle.DataParallel(paddle.nn.Sequential(*layers, paddle.nn.Linear(8, 1)))
    adam = paddle.optimizer.Adam(0.01, parameters=model.parameters())
    sampler = paddle.io.DistributedBatchSampler(data, 4, shuffle=True)
    first = 0
    if os.path.exists(name):
        saved = paddle.load(name)
        model.set_state_dict(saved["model"])
        adam.set_state_dict(saved["adam"])
        first = saved["epoch"] + 1
    for epoch in range(first, 4):
        sampler.set_epoch(epoch)
        paddle.seed(epoch * dist.get_world_size() + rank)
        for step, (x, y) in enumerate(paddle.io.DataLoader(data, batch_sampler=sampler)):
            if (rank, epoch, step) == (1, fatal_epoch, 1):
                os.kill(os.getpid(), signal.SIGKILL)
            (model(x) - y).square().mean().backward()
            adam.step()
            adam.clear_grad()
        if rank == 0:
            state = {"model": model.state_dict(), "adam": adam.state_dict(), "epoch": epoch}
            paddle.save(state, name)
            print("saved", epoch)
    if rank == 0:
        np.save(name, np.concatenate([p.numpy().ravel() for p in model.parameters()]))
    """
    output_of(launch(tmp_path, 2, code, "whole", -1))
    assert "saved 1" in failure_of(launch(tmp_path, 2, code, "broken", 2))
    assert output_of(launch(tmp_path, 2, code, "broken", -1)) == "saved 2\nsaved 3\n"
    np.testing.assert_array_equal(np.load(tmp_path / "broken.npy"), np.load(tmp_path / "whole.npy"))
