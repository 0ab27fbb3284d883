import pytest

from support.exported import RELEASES, unpack


@pytest.fixture(scope="session")
def exports(tmp_path_factory):
    """The folder of each release of Paddle. Tests that change files use `classifier`."""
    return {release: unpack(release, tmp_path_factory.mktemp("exports")) for release in RELEASES}


@pytest.fixture
def classifier(exports, tmp_path):
    """The prefix of a copy of Paddle 3.3's export."""
    for suffix in (".json", ".pdiparams"):
        (tmp_path / f"net{suffix}").write_bytes(
            (exports["3.3"] / f"classifier{suffix}").read_bytes()
        )
    return tmp_path / "net"
