"""What programs ask about the framework before they compute."""

import paddle

from . import attempt


def version_and_devices():
    version = paddle.version
    yield (
        "version",
        (version.full_version, version.major, version.minor, version.patch, version.cuda()),
    )
    yield "builds", (paddle.is_compiled_with_cuda(), paddle.is_compiled_with_custom_device("npu"))
    yield "count", paddle.device.cuda.device_count()
    yield "place", attempt(paddle.CUDAPlace, 0)
    yield "mode", (paddle.disable_static(), paddle.in_dynamic_mode(), paddle.base.in_dygraph_mode())


def names_under_guards():
    def name():
        return paddle.nn.Linear(1, 1).weight.name

    yield "before", name()
    with paddle.base.dygraph.guard(paddle.base.CPUPlace()):
        yield "dygraph", (name(), name())
    with paddle.utils.unique_name.guard("A"):
        yield "prefix", (paddle.utils.unique_name.generate("fc"), name())
    yield "after", name()
