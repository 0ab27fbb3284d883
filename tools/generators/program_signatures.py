"""The signatures that .oarlock files may hold. Lines are added, and never changed or dropped."""

from oarlock import _C
from support import ROOT

PATH = "src/program/formats/oarlock/signatures.txt"
HEADER = """\
# Every signature under which a call has been stored; vocabulary.h says how they are served.
# `make generate` adds lines. Delete a line by hand only if no release has had it.
"""


def outputs() -> dict[str, str]:
    kept = [line for line in (ROOT / PATH).read_text().splitlines() if not line.startswith("#")]
    lines = sorted({*kept, *_C.program_signatures()})
    return {PATH: HEADER + "".join(f"{line}\n" for line in lines)}
