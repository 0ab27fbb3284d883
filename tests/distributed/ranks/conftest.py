import pytest

import oarlock as paddle
from in_ranks import DEVICE


@pytest.fixture(autouse=True)
def on_the_device():
    paddle.distributed.init_parallel_env()
    paddle.set_device(DEVICE)
