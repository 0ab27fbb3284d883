import pytest

import oarlock


@pytest.fixture
def set_threads():
    before = oarlock.get_num_threads()
    yield oarlock.set_num_threads
    oarlock.set_num_threads(before)
