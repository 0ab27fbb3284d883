"""Downloads from a local server, archives, and `hub`."""

import hashlib
import http.server
import io
import os
import tarfile
import zipfile

import pytest

import oarlock
from oarlock import hub
from oarlock.dataset import common
from oarlock.utils import download
from support.serving import md5_of, serving


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site").mkdir()
    return tmp_path / "site"


@pytest.fixture
def address(site):
    with serving(site) as url:
        yield url


def write_tar(path, *members):
    """A member is a file's name, which is also its contents, or (name, type, link)."""
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w:gz") as archive:
        for member in members:
            if isinstance(member, str):
                info = tarfile.TarInfo(member)
                info.size = len(member)
                archive.addfile(info, io.BytesIO(member.encode()))
            else:
                info = tarfile.TarInfo(member[0])
                info.type, info.linkname = member[1:]
                archive.addfile(info)
    return path


def write_zip(path, *names):
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            archive.writestr(name, name)
    return path


def test_weights_are_cached_and_repaired(site, address, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "WEIGHTS_HOME", str(tmp_path / "new" / "weights"))
    (site / "w.pdparams").write_bytes(b"weights")
    url, md5 = f"{address}/w.pdparams", md5_of(site / "w.pdparams")
    path = tmp_path / "new" / "weights" / "w.pdparams"
    assert download.get_weights_path_from_url(url, md5) == str(path)
    path.write_bytes(b"damaged")
    download.get_weights_path_from_url(url)
    assert path.read_bytes() == b"damaged"
    download.get_weights_path_from_url(url, md5)
    (site / "w.pdparams").unlink()
    assert common.md5file(download.get_weights_path_from_url(url, md5)) == md5
    with pytest.raises(RuntimeError, match="404"):
        download.get_weights_path_from_url(url, "0" * 32)
    assert path.read_bytes() == b"weights"


def test_a_cut_download_is_tried_again_and_never_kept(site, tmp_path):
    cuts = [3]

    class Cutting(http.server.SimpleHTTPRequestHandler):
        def copyfile(self, source, output):
            cuts[0] -= 1
            output.write(source.read(3 if cuts[0] >= 0 else -1))

    (site / "a").write_bytes(b"0123456789")
    with serving(site, Cutting) as url:
        with pytest.raises(RuntimeError, match="7 bytes before the end"):
            download.get_path_from_url(f"{url}/a", tmp_path / "to")
        assert not os.listdir(tmp_path / "to")
        cuts[0] = 2
        download.get_path_from_url(f"{url}/a", tmp_path / "to")
    assert (tmp_path / "to" / "a").read_bytes() == b"0123456789"


def test_bad_addresses(tmp_path, address):
    with pytest.raises(AssertionError, match="no http"):
        download.get_path_from_url((tmp_path / "a").as_uri(), tmp_path)
    with pytest.raises(ValueError, match="name of a file"):
        download.get_path_from_url(f"{address}/..", tmp_path)


def test_a_dataset_file_takes_its_name(site, address, tmp_path, monkeypatch):
    monkeypatch.setattr(common, "DATA_HOME", str(tmp_path))
    (site / "a").write_bytes(b"data")
    common.download(f"{address}/a", "set", md5_of(site / "a"), "b")
    assert (tmp_path / "set" / "b").read_bytes() == b"data"


@pytest.mark.parametrize("write", [write_tar, write_zip])
@pytest.mark.parametrize(
    ("names", "result", "last"),
    [(["a"], "a", "a"), (["d/a", "d/e/b"], "d", "d/e/b"), (["a", "e/b"], "p.1", "p.1/e/b")],
)
def test_where_an_archive_is_unpacked(site, address, tmp_path, write, names, result, last):
    write(site / "p.1.pack", *names)
    url, root = f"{address}/p.1.pack", tmp_path / "to"
    assert download.get_path_from_url(url, root, decompress=False) == str(root / "p.1.pack")
    for _ in range(2):
        assert download.get_path_from_url(url, root) == str(root / result)
        assert (root / last).read_text() == names[-1]
    assert set(os.listdir(root)) == {"p.1.pack", result}


def test_links_inside_an_archive_are_kept(tmp_path):
    links = ("d/e/soft", tarfile.SYMTYPE, "../a"), ("d/hard", tarfile.LNKTYPE, "d/a")
    download._decompress(write_tar(tmp_path / "p.tgz", "d/a", *links))
    assert (tmp_path / "d/e/soft").read_text() == (tmp_path / "d/hard").read_text() == "d/a"


@pytest.mark.parametrize(
    "members",
    [
        ["../escaped"],
        ["d/a", "d/../../escaped"],
        ["{outside}/escaped"],
        [("d", tarfile.SYMTYPE, ".."), "d/escaped"],
        [("d/link", tarfile.SYMTYPE, "{outside}")],
        [("d/link", tarfile.LNKTYPE, "../escaped")],
        [("d/pipe", tarfile.FIFOTYPE, "")],
    ],
)
def test_an_archive_that_leaves_its_folder_is_refused(tmp_path, members):
    def filled(x):
        return x.format(outside=tmp_path) if isinstance(x, str) else (*x[:2], filled(x[2]))

    path = write_tar(tmp_path / "in" / "p.tgz", *map(filled, members))
    with pytest.raises(ValueError, match="cannot unpack"):
        download._decompress(path)
    assert sorted(tmp_path.rglob("*")) == [path.parent, path]


def test_a_zip_that_leaves_its_folder_is_refused(tmp_path):
    with pytest.raises(ValueError, match="outside"):
        download._decompress(write_zip(tmp_path / "in" / "p.zip", "../escaped"))


def test_a_link_that_was_there_is_not_written_through(tmp_path):
    path = write_tar(tmp_path / "in" / "p.tgz", "d/a")
    (tmp_path / "in" / "d").symlink_to(tmp_path)
    with pytest.raises(ValueError, match=r"the link .*in/d is in the way"):
        download._decompress(path)
    assert (tmp_path / "in/d").is_symlink()
    assert not (tmp_path / "a").exists()


def test_a_file_in_a_folders_place_is_kept(tmp_path):
    path = write_tar(tmp_path / "in" / "p.tar", "a", "b")
    (tmp_path / "in/p").write_text("mine")
    with pytest.raises(ValueError, match=r"the file .*in/p is in the way"):
        download._decompress(path)
    assert (tmp_path / "in/p").read_text() == "mine"


def test_an_address_needs_no_escapes_and_a_sum_must_be_whole(site, address, tmp_path):
    (site / "é b").write_bytes(b"x")
    url, digits = f"{address}/é b", hashlib.md5(b"x").hexdigest()
    with pytest.raises(RuntimeError, match="MD5"):
        download.get_path_from_url(url, str(tmp_path), digits[:4])
    assert download.get_path_from_url(url, str(tmp_path), digits) == str(tmp_path / "é b")


def test_one_rank_of_each_host_downloads():
    assert download._get_unique_endpoints(["b:2", "a:2", "a:1"]) == {"a:1", "b:2"}


def test_hub_with_a_folder(tmp_path):
    (tmp_path / "beside_hubconf.py").write_text("def _times(x): return 2 * x")
    source = 'from beside_hubconf import _times\ndef net(n):\n  "Doc."\n  return _times(n)\n'
    (tmp_path / "hubconf.py").write_text(source)
    assert hub.list(tmp_path, "local") == ["net"]
    assert hub.help(tmp_path, "net", "local") == "Doc."
    assert hub.load(tmp_path, "net", "local", n=4) == 8
    with pytest.raises(RuntimeError, match="no function 'other'"):
        hub.load(tmp_path, "other", "local")
    (tmp_path / "hubconf.py").write_text("dependencies = ['os', 'not_installed']")
    with pytest.raises(RuntimeError, match="modules not_installed"):
        hub.load(tmp_path, "net", "local")


def test_hub_keeps_a_repository_until_it_is_reloaded(site, address, tmp_path, monkeypatch):
    monkeypatch.setattr(oarlock.hapi.hub, "HUB_DIR", str(tmp_path / "hub"))
    monkeypatch.setitem(oarlock.hapi.hub._SOURCES, "github", (address + "/{}-{}-{}.zip", "main"))
    for version, reload, expected in [(1, False, 1), (22, False, 1), (333, True, 333)]:
        with zipfile.ZipFile(site / "me-nets-main.zip", "w") as archive:
            archive.writestr("nets-main/hubconf.py", f"def net(): return {version}")
        assert hub.load("me/nets", "net", force_reload=reload) == expected
    assert os.listdir(tmp_path / "hub") == ["me_nets_main"]


def test_a_state_dict_by_its_address(site, address, tmp_path, monkeypatch):
    monkeypatch.setenv("PADDLE_HOME", str(tmp_path))
    oarlock.save({"w": oarlock.arange(3)}, site / "w-00000000.pdparams")
    with pytest.raises(RuntimeError, match="SHA256"):
        hub.load_state_dict_from_url(f"{address}/w-00000000.pdparams", check_hash=True)
    data = (site / "w-00000000.pdparams").read_bytes()
    name = f"w-{hashlib.sha256(data).hexdigest()[:8]}.pdparams"
    (site / name).write_bytes(data)
    state = hub.load_state_dict_from_url(f"{address}/{name}?a=1", None, True, None, "cpu")
    assert state["w"].tolist() == [0, 1, 2]
    assert os.listdir(tmp_path / "hub" / "checkpoints") == [name]
    with zipfile.ZipFile(site / "w.zip", "w") as archive:
        archive.writestr("w.pdparams", data)
    arrays = hub.load_state_dict_from_url(f"{address}/w.zip", map_location="numpy")
    assert arrays["w"].tobytes() == state["w"].numpy().tobytes()
