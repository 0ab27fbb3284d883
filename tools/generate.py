"""Writes the checked-in files that are derived from the code. `make generate` runs it.

Each file in generators/ defines `outputs()`, which maps paths from the repository's root to their
whole text. A generator may use the build and the tests' helpers, but never needs Paddle.
"""

import argparse
import runpy
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
GENERATORS = {path.stem: path for path in sorted(ROOT.glob("tools/generators/*.py"))}
# Starts each generated page, and tells which pages to delete once no generator writes them.
NOTICE = "<!-- Written by `make generate`, from tools/generators/{}.py. Do not edit. -->\n"


def changes(name: str, root: Path = ROOT) -> dict[Path, str | None]:
    """The files that are out of date, each with its new text, or None if it must go."""
    notice = NOTICE.format(name)
    pages = root.glob("docs/**/*.md")
    wanted: dict[Path, str | None] = {p: None for p in pages if text_of(p).startswith(notice)}
    for path, text in runpy.run_path(str(GENERATORS[name]))["outputs"]().items():
        wanted[root / path] = notice + text if path.endswith(".md") else text
    return {path: text for path, text in wanted.items() if text != text_of(path)}


def text_of(path: Path) -> str:
    return path.read_text("utf-8") if path.exists() else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(GENERATORS)}; by default all")
    parser.add_argument("--check", action="store_true", help="write nothing; fail if out of date")
    options = parser.parse_args()
    if unknown := set(options.names) - set(GENERATORS):
        parser.error(f"there is no generator named {', '.join(sorted(unknown))}")
    sys.path.insert(0, str(ROOT / "tests/python"))
    stale = [item for name in options.names or GENERATORS for item in changes(name).items()]
    for path, text in stale:
        if options.check:
            verb = "out of date:"
        elif text is None:
            verb = "deleted"
            path.unlink()
        else:
            verb = "wrote"
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, "utf-8")
        print(verb, path.relative_to(ROOT))
    return int(options.check and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
