"""Runs each page's Python as one program, and checks the links and the table of flags."""

import math
import os
import re
import subprocess
import sys

import pytest

from support import ROOT
from support.graphs import run_alone
from support.manual import PAGES, blocks_of, pages_with
from support.public_names import environment_variables, flags

# What a page takes for granted, and what must hold after it.
NET = """
net = paddle.nn.Linear(64, 64)
opt = paddle.optimizer.Adam(parameters=net.parameters())
def train():
    for _ in range(3):
        net(paddle.ones([64, 64])).sum().backward()
        opt.step()
"""
AROUND = {
    "autotune.md": (NET, "assert paddle.incubate.autotune.status()['step'] == 3"),
    "checkpoints.md": (NET + "train()", "assert checkpoint['epoch'] == 3"),
    "paddle.md": ("", "import paddle\nassert paddle.nn is oarlock.nn"),
}


# tests/devices and tests/distributed run their own pages.
@pytest.mark.parametrize("page", pages_with("python", but=["devices.md", "distributed.md"]))
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before, after = AROUND.get(page, ("", ""))
    output = run_alone("\n".join([before, *blocks_of(page, "python"), after]))
    if page == "README.md":
        assert float(output) == pytest.approx(1 / math.e, abs=0.02)


def prose_of(path):
    return re.sub(r"```.*?```", "", path.read_text("utf-8"), flags=re.DOTALL)


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", prose_of(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(path):
    """The files and anchors that a page links to, other than on the web."""
    targets = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub("`.*?`", "", prose_of(path)))
    return [((path.parent / name).resolve() if name else path, anchor) for name, anchor in targets]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in links_of(PAGES[page]):
        assert path.exists()
        assert not anchor or anchor in anchors_of(path)


def test_the_links_of_the_reference_lead_somewhere():
    links = {link for page in ROOT.glob("docs/api/*.md") for link in links_of(page)}
    assert len(links) > 40
    assert [x for x in links if not x[0].exists() or (x[1] and x[1] not in anchors_of(x[0]))] == []


def test_the_readme_links_to_every_page():
    linked = {path for path, _ in links_of(ROOT / "README.md")}
    assert set(PAGES.values()) - linked == {ROOT / "README.md"}


def documented_defaults():
    rows = re.findall(r"^\| (`.*?) \|(.*?)\|", PAGES["flags.md"].read_text("utf-8"), re.MULTILINE)
    return {name: value.strip() for names, value in rows for name in re.findall(r"\w+", names)}


def test_the_table_of_flags_has_what_the_code_reads_and_no_more():
    read_by_openmp = ["OMP_PLACES", "OMP_PROC_BIND"]
    assert sorted(documented_defaults()) == sorted(
        flags() + environment_variables() + read_by_openmp
    )


def test_the_table_of_flags_has_the_true_defaults():
    names, defaults = flags(), documented_defaults()
    code = f"""import oarlock
for value in oarlock.get_flags({names}).values():
    print("empty" if value == "" else int(value))"""
    unset = {name: value for name, value in os.environ.items() if name not in names}
    values = subprocess.check_output([sys.executable, "-c", code], env=unset, text=True, timeout=60)
    assert dict(zip(names, values.split(), strict=True)) == {name: defaults[name] for name in names}


def test_no_page_names_a_flag_that_there_is_not():
    text = "".join(path.read_text("utf-8") for path in PAGES.values())
    assert set(re.findall(r"\bFLAGS_\w+", text)) <= set(flags())
