"""What the tests of exported programs share."""

import json
import tarfile
from pathlib import Path

from numpy.testing import assert_allclose

from oarlock import inference

DATA = Path(__file__).parents[2] / "data"
RELEASES = ("2.6", "3.3")


def exports_of(release):
    """The files in which that release of Paddle exported the cases, by name."""
    with tarfile.open(DATA / f"exported_by_paddle_{release}.tar.xz") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def unpack(release, folder):
    folder.mkdir(exist_ok=True)
    for name, data in exports_of(release).items():
        (folder / name).write_bytes(data)
    return folder


def predictor_of(path, optimizes=True):
    config = inference.Config(path)
    config.switch_ir_optim(optimizes)
    return inference.create_predictor(config)


def assert_same_outputs(found, expected):
    assert [(x.shape, x.dtype) for x in found] == [(x.shape, x.dtype) for x in expected]
    for i, (x, y) in enumerate(zip(found, expected, strict=True)):
        assert_allclose(x, y, rtol=1e-4, atol=1e-5, err_msg=f"output {i}")


def edit_json(prefix, change):
    """`change` gets the program's top-level ops, and its whole JSON."""
    path = Path(f"{prefix}.json")
    content = json.loads(path.read_text())
    change(content["program"]["regions"][0]["blocks"][0]["ops"], content)
    path.write_text(json.dumps(content))
