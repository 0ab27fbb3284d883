"""Names that are not implemented can be imported, and fail only when used."""

import abc
import importlib
import re
import typing

import pytest

import oarlock as paddle
from oarlock._compat import is_placeholder
from oarlock._compat.unimplemented import UNIMPLEMENTED
from support.graphs import run_alone


@pytest.mark.parametrize("path", UNIMPLEMENTED)
def test_each_raises_with_its_name_and_none_hides_an_implementation(path):
    module = importlib.import_module(f"oarlock.{path}".rstrip("."))
    for word in UNIMPLEMENTED[path].split():
        name, *members = word.split(".")
        if f"{path}.{name}" in UNIMPLEMENTED:  # Importing the module of that name replaces it.
            continue
        assert name not in vars(module), f"{path}.{name} exists, so take it out of the table"
        value = getattr(module, name)
        value = getattr(value, members[0]) if members else value
        assert is_placeholder(value)
        full_name = ".".join(filter(None, ["paddle", path, word]))
        with pytest.raises(NotImplementedError, match=re.escape(f"{full_name} is not")):
            value(1, key=2)


def test_they_serve_as_types():
    from oarlock.static import Program

    class Meta(abc.ABCMeta): ...

    class Model(paddle.nn.Layer, metaclass=Meta): ...

    class Both(Model, Program): ...

    class Own(Program):
        def __init__(self):
            pass

    assert Program is paddle.static.Program is paddle.base.framework.Program
    assert typing.get_args(Program | None) == (Program, type(None))
    assert not isinstance(paddle.ones([1]), (Program, paddle.pir.Value))
    assert not is_placeholder(Both)
    for cls in (Both, Own):
        with pytest.raises(NotImplementedError, match=r"paddle\.static\.Program"):
            cls()


def test_they_make_no_feature_test_lie():
    assert not paddle.is_compiled_with_xpu()
    assert paddle.cuda.is_available() == (paddle.cuda.device_count() > 0)
    assert paddle.device.xpu.device_count() == 0
    asks = re.compile(r"is_(compiled\w*|available|initialized|\w+_supported)|device_count")
    for words in UNIMPLEMENTED.values():
        assert not [word for word in words.split() if asks.fullmatch(word)]
    assert not hasattr(paddle.ones([1]), "process_mesh")
    assert not hasattr(paddle.static, "absent") and not hasattr(paddle.onnx, "absent")
    assert "Program" not in dir(paddle.static) and "onnx" not in dir(paddle)


def test_under_paddles_name():
    output = run_alone("""
        paddle.install_as_paddle()
        import paddle
        import paddle.nn.quant.quant_layers
        from paddle.distributed.rpc import init_rpc
        from paddle.quantization import QAT
        assert paddle.quantization.QAT is QAT and paddle.incubate.asp.decorate
        try:
            init_rpc("worker")
        except NotImplementedError as error:
            print(error)
    """)
    assert output == "paddle.distributed.rpc.init_rpc is not implemented in Oarlock\n"
