"""Reads the README and the pages under docs/."""

import re

from support import ROOT

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks_of(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text("utf-8"), re.DOTALL)


def pages_with(language, but):
    return [page for page in PAGES if page not in but and blocks_of(page, language)]
