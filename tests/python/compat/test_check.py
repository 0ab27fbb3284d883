"""`python -m oarlock check`."""

import subprocess
import sys
import textwrap

import pytest

from oarlock._cli.check import check

PROGRAM = """\
    import paddle, numpy as np
    import paddle.nn.functional as F
    from paddle import absent, nn
    from paddle.fluid.layers import fc
    from .paddle import local
    from paddle.amp.auto_cast import decorate

    def good(F, x):
        paddle.Tensor.own = None
        return F.anything(x), np.nothing, nn.Linear.forward, paddle.ones([1]).unknown

    def bad(x):
        import paddle.static as static
        return F.nothing(x).y, static.Program(), nn.Linear.nothing

    raise SystemExit("this é is never run")
"""
LINES = [
    "3: paddle.absent is absent",
    "4: paddle.fluid is absent",
    "14: paddle.nn.Linear.nothing is absent",
    "14: paddle.nn.functional.nothing is absent",
    "14: paddle.static.Program is not implemented",
]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_it_lists_what_lacks_with_the_lines(tmp_path, capsys, encoding, newline):
    file = tmp_path / "model.py"
    file.write_text(textwrap.dedent(PROGRAM), encoding, newline=newline)
    (tmp_path / "env").mkdir()
    (tmp_path / "env/pyvenv.cfg").touch()
    (tmp_path / "env/library.py").write_text("import paddle.other")
    assert check([tmp_path]) == 1
    summary = "Files checked: 1. Names that Oarlock lacks: 5."
    assert capsys.readouterr().out.splitlines() == [*(f"{file}:{x}" for x in LINES), summary]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.py", b"print 'old'", "print"),
        ("a.py", "x = '文'".encode("gbk"), "utf-8"),
        ("a.ipynb", b"{}", "notebook"),
        ("absent.py", None, "No such file"),
    ],
)
def test_a_file_that_cannot_be_read_is_no_pass(tmp_path, capsys, name, content, words):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    assert check([tmp_path / name]) == 2
    error = capsys.readouterr().err
    assert name in error and words in error


def test_the_command_passes_a_program_that_lacks_nothing(tmp_path):
    (tmp_path / "a.py").write_text("import paddle.vision\npaddle.io.DataLoader")
    command = [sys.executable, "-m", "oarlock", "check", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == "Files checked: 1. Names that Oarlock lacks: 0.\n"
