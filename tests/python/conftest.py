import gc

import pytest

import oarlock


@pytest.fixture
def set_threads():
    before = oarlock.get_num_threads()
    yield oarlock.set_num_threads
    oarlock.set_num_threads(before)


@pytest.fixture
def set_flags():
    """Takes flags without their prefix, and restores them afterwards."""
    before = {}

    def set_them(**values):
        flags = {f"FLAGS_{name}": value for name, value in values.items()}
        before.update(oarlock.get_flags(list(flags)) | before)
        oarlock.set_flags(flags)

    yield set_them
    oarlock.set_flags(before)


@pytest.fixture
def no_collections():
    """An earlier test's optimizer that dies now would outdate all traces, and change the counts."""
    gc.disable()
    yield
    gc.enable()
