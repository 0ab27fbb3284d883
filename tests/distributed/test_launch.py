"""The ways to start a job."""

import os
import re
import sys

import pytest

from jobs import MPIEXEC, failure_of, launch, launcher, output_of, run, script
from support.manual import blocks_of

REPORT = """
dist.init_parallel_env()
env, x = dist.ParallelEnv(), paddle.to_tensor(rank + 1)
dist.all_reduce(x)
os.write(1, f"{env.rank}/{env.world_size} {x.item()} {sys.argv[1:]}\\n".encode())
"""


def lines_of(done):
    return sorted(output_of(done).splitlines())


def test_the_launcher_passes_arguments_on(tmp_path):
    arguments = ["--timeout", "a b", "-m"]
    expected = [f"{rank}/3 6 {arguments}" for rank in range(3)]
    assert lines_of(launch(tmp_path, 3, REPORT, *arguments)) == expected


def test_plain_mpiexec(tmp_path):
    done = run([*MPIEXEC, "-n", 2, sys.executable, script(tmp_path, REPORT)])
    assert lines_of(done) == ["0/2 3 []", "1/2 3 []"]


def test_without_a_launcher_there_is_one_rank_and_no_mpi(tmp_path):
    path = script(tmp_path, REPORT + "assert 'libmpi' not in open('/proc/self/maps').read()")
    # A Slurm batch script has these, but is no step.
    done = run([sys.executable, path], SLURM_PROCID="0", SLURM_NTASKS="8")
    assert lines_of(done) == ["0/1 1 []"]


def test_a_paddle_script_and_paddles_command(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    path = tmp_path / "train.py"
    path.write_text("import os, paddle\nos.write(1, b'%d\\n' % paddle.distributed.get_rank())")
    as_paddle = [sys.executable, "-m", "oarlock", "run", "-m", "paddle.distributed.launch"]
    for command in (launcher(2), [*as_paddle, "--gpus", "0,1"]):
        assert lines_of(run([*command, path])) == ["0", "1"]


def test_the_ranks_of_srun_are_known_before_mpi_starts(tmp_path):
    code = "print(rank, dist.get_world_size(), dist.ParallelEnv().device_id, dist.is_initialized())"
    slurm = {"SLURM_PROCID": "5", "SLURM_STEP_NUM_TASKS": "8", "SLURM_LOCALID": "1"}
    done = run([sys.executable, script(tmp_path, code)], CUDA_VISIBLE_DEVICES="", **slurm)
    assert output_of(done) == "5 8 1 False\n"


def test_a_launcher_that_mpi_does_not_know_is_an_error(tmp_path):
    done = run([sys.executable, script(tmp_path, REPORT)], PMI_RANK="0", PMI_SIZE="2")
    assert "rank 0 of 2, but MPI says 0 of 1" in failure_of(done)


def test_a_missing_transport_is_named(tmp_path):
    output = failure_of(launch(tmp_path, 2, REPORT, OARLOCK_TRANSPORT=str(tmp_path / "none.so")))
    assert re.search(r"transport between ranks cannot be loaded.*none\.so", output)


@pytest.mark.parametrize(
    ("ranks", "before", "environment", "chosen"),
    [
        (2, "", {}, None),
        (3, "", {}, None),
        (2, "", {"OMP_NUM_THREADS": "3"}, 3),
        (2, "paddle.set_num_threads(2)", {}, 2),
    ],
)
def test_ranks_share_the_cores(tmp_path, monkeypatch, ranks, before, environment, chosen):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    code = f"{before}\ndist.init_parallel_env()\nos.write(1, b'%d\\n' % paddle.get_num_threads())"
    share = max(len(os.sched_getaffinity(0)) // ranks, 1)
    assert lines_of(launch(tmp_path, ranks, code, **environment)) == [str(chosen or share)] * ranks


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
@pytest.mark.parametrize("spawns", [False, True])
def test_bound_ranks_get_cores_of_their_own(tmp_path, spawns):
    code = f"""
    def report():
        os.write(1, b"%r\\n" % os.sched_getaffinity(0))

    if __name__ == "__main__":
        before = os.sched_getaffinity(0)
        dist.spawn(report, nprocs=2) if {spawns} else report()
        assert os.sched_getaffinity(0) == before
    """
    command = [*([sys.executable] if spawns else launcher(2)), script(tmp_path, code)]
    cores = lines_of(run(command, OMP_PROC_BIND="true"))
    assert len(set(cores)) == 2 and all(re.fullmatch(r"\{\d+\}", line) for line in cores)


def test_devices_are_chosen_from_the_visible_ones(tmp_path):
    path = script(tmp_path, "print(os.environ['CUDA_VISIBLE_DEVICES'])")
    command = [*launcher(1), "--devices"]
    assert output_of(run([*command, "5", path], CUDA_VISIBLE_DEVICES="4,5")) == "5\n"
    refused = failure_of(run([*command, "0", path], CUDA_VISIBLE_DEVICES="4,5"))
    assert "GPU 0 is not among CUDA_VISIBLE_DEVICES='4,5'" in refused


def test_spawn(tmp_path):
    code = """
    def work(scale):
        x = paddle.to_tensor(dist.get_rank() + scale)
        dist.all_reduce(x)
        os.write(1, b"%d\\n" % (6 // x.item()))

    if __name__ == "__main__":
        dist.spawn(work, (1,), nprocs=3)
        try:
            dist.spawn(work, (-1,), nprocs=3, join=False).join()
        except RuntimeError as error:
            print(error)
    """
    output = output_of(run([sys.executable, script(tmp_path, code)]))
    assert output.startswith("1\n1\n1\n")
    assert "ZeroDivisionError" in output
    assert "spawn: the job failed with status 1" in output


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--nproc_per_node", "0", __file__], "at least 1"),
        (["missing.py"], "no file 'missing.py'"),
        (["--nnodes=2", __file__], "unrecognized arguments: --nnodes"),
    ],
)
def test_bad_command_lines(arguments, words):
    assert words in failure_of(run([*launcher(2)[:3], *arguments]))


def test_the_manuals_examples(tmp_path):
    blocks = blocks_of("distributed.md", "python")
    assert len(blocks) >= 3
    (tmp_path / "manual.py").write_text("\n".join(blocks))
    output_of(run([*launcher(2), "manual.py"], tmp_path))


def test_spawned_ranks_end_with_their_parent(tmp_path):
    code = """
    def work(parent):
        dist.barrier()
        os.kill(parent, signal.SIGKILL) if dist.get_rank() == 0 else None
        time.sleep(1000)

    if __name__ == "__main__":
        dist.spawn(work, (os.getpid(),), nprocs=2)
    """
    done = run([sys.executable, script(tmp_path, code)], seconds=60, TMPDIR=str(tmp_path))
    assert done.returncode == -9


def test_tasks_that_never_join_fit_models_of_their_own(tmp_path):
    code = """
    model, x = paddle.Model(paddle.nn.Linear(1, 1, bias_attr=False)), paddle.ones([4, 1])
    model.prepare(paddle.optimizer.SGD(0.5, model.parameters()), paddle.nn.MSELoss())
    model.fit(paddle.io.TensorDataset([x, x * rank]), verbose=0)
    model.save(f"task{rank}")
    assert abs(paddle.load(f"task{rank}.pdparams")["weight"].item() - rank) < 1e-6
    """
    output_of(run([*MPIEXEC, "-n", 2, sys.executable, script(tmp_path, code)], tmp_path))
