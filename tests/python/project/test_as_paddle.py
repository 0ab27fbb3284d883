"""`python -m oarlock run`, install_as_paddle, and the names that old programs import."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import oarlock
from support.graphs import run_alone


@pytest.fixture
def run(tmp_path):
    """Runs the command where another Paddle is installed, as real users have it."""
    (tmp_path / "site/paddle").mkdir(parents=True)
    (tmp_path / "site/paddle/__init__.py").write_text("__version__ = 'the real one'")
    path = [str(tmp_path / "site"), *filter(None, [os.getenv("PYTHONPATH")])]

    def command(*arguments, **files):
        for name, text in files.items():
            (tmp_path / "app").mkdir(exist_ok=True)
            (tmp_path / "app" / f"{name}.py").write_text(textwrap.dedent(text))
        return subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(path)},
            capture_output=True,
            text=True,
            timeout=120,
        )

    return command


def test_a_script_gets_its_arguments_folder_and_exit_status(run):
    script = """
        import sys
        import paddle, beside
        print(__name__, sys.argv, paddle.__version__, paddle.ones([2]).sum().item(), beside.NAME)
        sys.exit(3)
    """
    files = {"main": script, "beside": "from paddle.nn import Linear; NAME = Linear.__module__"}
    done = run("-m", "oarlock", "run", "app/main.py", "--help", "-m", "a b", **files)
    arguments = ["app/main.py", "--help", "-m", "a b"]
    assert done.stdout == f"__main__ {arguments} 3.3.1 2.0 {oarlock.nn.Linear.__module__}\n"
    assert (done.returncode, done.stderr) == (3, "")


@pytest.mark.parametrize("target", [["app/__main__.py"], ["app"], ["-m", "app"]])
def test_a_program_sees_and_shows_what_it_would_under_python(run, target):
    script = """
        import atexit, os, pickle, sys

        class State: ...

        def fail(x: int):
            print(__file__, sys.argv, sys.path[0], type(__builtins__), fail.__annotations__)
            os.chdir("..")
            raise KeyError(x)

        atexit.register(lambda: print(pickle.dumps(State())))
        fail(1)
    """
    plain = run(*target, "-x", __main__=script)
    assert "State" in plain.stdout and plain.stderr.endswith("KeyError: 1\n")
    done = run("-m", "oarlock", "run", *target, "-x")
    assert (done.returncode, done.stdout, done.stderr) == (1, plain.stdout, plain.stderr)


def test_a_module(run):
    script = "import sys, paddle; from . import beside; print(sys.argv[1:], paddle.__version__)"
    done = run("-m", "oarlock", "run", "-m", "app.main", "-x", main=script, beside="")
    assert (done.stdout, done.stderr) == ("['-x'] 3.3.1\n", "")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "usage"),
        (["-m"], "usage"),
        (["-c", "1"], "usage"),
        (["absent.py"], "no file 'absent"),
        (["-m", "absent"], "No module named absent"),
    ],
)
def test_bad_commands(run, arguments, words):
    done = run("-m", "oarlock", "run", *arguments)
    assert done.returncode == 1 and words in done.stderr


def test_workers_of_every_kind_get_oarlock(run):
    script = """
        import multiprocessing, subprocess, sys
        import paddle.nn.functional as F, paddle

        def work(x):
            return paddle.__version__, F.relu(x).item()

        if __name__ == "__main__":
            for method in ("fork", "spawn", "forkserver"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(*pool.apply(work, (paddle.to_tensor(2.0),)), flush=True)
            show = "import paddle; print(paddle.__version__, flush=True)"
            subprocess.run([sys.executable, "-c", show])
            without_oarlock = "import sys; sys.modules['oarlock'] = None; "
            subprocess.run([sys.executable, "-c", without_oarlock + show])
    """
    done = run("-m", "oarlock", "run", "app/main.py", main=script)
    assert (done.stdout, done.stderr) == ("3.3.1 2.0\n" * 3 + "3.3.1\nthe real one\n", "")


def test_a_real_paddle_is_never_shadowed_or_mixed_in(run):
    done = run(
        "-c", "import oarlock, paddle; print(paddle.__version__); oarlock.install_as_paddle()"
    )
    assert done.stdout == "the real one\n" and "before anything imports paddle" in done.stderr
    assert not (Path(oarlock.__file__).parents[1] / "paddle").exists()


def test_submodules_are_oarlocks_own_and_what_is_absent_says_so():
    output = run_alone("""
        import importlib.util, pickle, sys
        oarlock = paddle
        oarlock.install_as_paddle()
        oarlock.install_as_paddle()
        import paddle.nn.functional, paddle.optimizer.lr
        from paddle.base.dygraph import guard
        assert paddle.nn is oarlock.nn
        assert sys.modules["paddle.nn.functional"] is oarlock.nn.functional
        assert oarlock.nn.__name__ == oarlock.nn.__spec__.name == "oarlock.nn"
        assert paddle.__version__ == paddle.version.full_version != oarlock.__version__
        assert importlib.util.find_spec("paddle").name == "paddle"
        assert type(pickle.loads(pickle.dumps(paddle.nn.Tanh()))) is oarlock.nn.Tanh
        assert not hasattr(paddle, "fluid")
        for line in ("paddle.fluid", "import paddle.nn.absent", "import paddle.fluid.layers"):
            try:
                exec(line)
            except (AttributeError, ModuleNotFoundError) as error:
                print(error)
    """)
    words = "Oarlock, which stands in for Paddle here, has no paddle."
    assert output.splitlines() == [words + name for name in ("fluid", "nn.absent", "fluid")]


def test_what_cannot_be_had_is_refused():
    oarlock.enable_static()
    with pytest.raises(NotImplementedError, match=r"static\.data"):
        oarlock.static.data("x", [1])
    with pytest.raises(ValueError, match="gpu:1"):
        oarlock.CUDAPlace(1)
    with pytest.raises(ValueError, match="gpu"), oarlock.base.dygraph.guard("gpu"):
        pass


def test_functions_are_also_in_the_tensor_module():
    from oarlock.tensor import triu

    assert (triu, oarlock.tensor.where) == (oarlock.triu, oarlock.where)
    with pytest.raises(AttributeError, match=r"tensor' has no attribute 'nn'"):
        _ = oarlock.tensor.nn


def test_an_installed_command_wins_over_a_package_of_its_name(run, tmp_path):
    info = tmp_path / "site/tool-1.dist-info"
    for folder in (info, tmp_path / "bin", tmp_path / "tool"):
        folder.mkdir()
    (info / "METADATA").write_text("Name: tool\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[console_scripts]\ntool = tool:main\n")
    (info / "RECORD").write_text("../bin/tool,,\n")
    (tmp_path / "bin/tool").write_text("import sys, paddle; print(sys.argv, paddle.__version__)")
    done = run("-m", "oarlock", "run", "tool", "-x")
    assert (done.stdout, done.stderr) == (f"{[str(tmp_path / 'bin/tool'), '-x']} 3.3.1\n", "")


def test_the_distribution_has_paddles_version_before_any_import(run):
    script = "from importlib import metadata; print(metadata.version('paddlepaddle'))"
    done = run("-m", "oarlock", "run", "app/main.py", main=script)
    assert done.stdout == f"{oarlock.version.full_version}\n"
