"""`run.py FOLDER SECONDS [READER ...]`: fuzzes each reader, from seeds that it writes.

FOLDER is a build with Clang's sanitizers. It keeps what the fuzzers learn, and their findings.
"""

import gzip
import json
import re
import struct
import subprocess
import sys
import tarfile
from pathlib import Path

HERE = Path(__file__).parent
PROGRAMS = {"pir": "paddle_model", "pdmodel": "paddle_model"}


def exported(release, suffix):
    """Each small model that Paddle exported, with its weights."""
    with tarfile.open(HERE.parent / f"data/exported_by_paddle_{release}.tar.xz") as archive:
        files = {member.name: archive.extractfile(member).read() for member in archive}
    return [
        data + b"WEIGHTS" + files.get(name.replace(suffix, ".pdiparams"), b"")
        for name, data in files.items()
        if name.endswith(suffix) and len(data) < 40_000
    ]


def weights():
    """A [2, 1] tensor of each dtype that the fuzzer expects, by its code and its size."""
    records = [
        (bytes([8, code, 16, 2, 16, 1]), size) for code, size in ((5, 4), (0, 1), (3, 8), (24, 16))
    ]
    return b"".join(
        bytes(16) + struct.pack("<i", len(desc)) + desc + bytes(2 * size) for desc, size in records
    )


def seeds():
    stored = (HERE.parent / "data/program_v1.oarlock").read_bytes()
    header = json.loads(stored[8 : 8 + struct.unpack("<Q", stored[:8])[0]])
    flags = json.dumps({"a": {"dtype": "BOOL", "shape": [2, 1], "data_offsets": [0, 2]}}).encode()
    labels = struct.pack(">2I", 0x801, 2) + b"\1\2"
    images = struct.pack(">4I", 0x803, 2, 2, 2) + bytes(8)
    pairs = [(labels, images), (gzip.compress(labels), gzip.compress(images))]
    return {
        "safetensors": [stored, struct.pack("<Q", len(flags)) + flags + b"\0\7"],
        "program": [header["__metadata__"]["program"].encode()],
        "pir": exported("3.3", ".json"),
        "pdmodel": exported("2.6", ".pdmodel"),
        "pdiparams": [weights()],
        "einsum": [b"ij,jk->ik", b"... ii->...i", b"ab,  ...bc,cd", b"i,,i->"],
        "idx": [bytes([2 * len(first)]) + first + second for first, second in pairs],
    }


def dictionary():
    """The names of the functions and fields that files may hold."""
    program = HERE.parents[1] / "src/program"
    sources = [*program.rglob("*.cc"), HERE.parents[1] / "src/io/safetensors.cc"]
    words = re.findall(r'"([\w.]+)"', "".join(path.read_text() for path in sources))
    words += re.findall(r"^[\w.@]+", (program / "formats/oarlock/signatures.txt").read_text(), re.M)
    words += ["9223372036854775807", "-9223372036854775808", "4294967296", "1e999", "...", "->"]
    return "".join(f'"{word}"\n' for word in sorted(set(words)))


def main(folder, seconds, *chosen):
    (words := Path(folder, "words.dict")).write_text(dictionary())
    for reader, inputs in seeds().items():
        if chosen and reader not in chosen:
            continue
        (corpus := Path(folder, "corpus", reader)).mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(inputs):
            (corpus / f"seed{number}").write_bytes(data)
        is_python = reader == "idx"
        program = (
            [sys.executable, HERE / "idx.py"]
            if is_python
            else [f"{folder}/tests/fuzz/fuzz_{PROGRAMS.get(reader, reader)}"]
        )
        options = [f"-max_total_time={seconds}", "-timeout=10", f"-dict={words}", "-verbosity=0"]
        options += [
            f"-artifact_prefix={folder}/{reader}-",
            "-print_final_stats=1",
            "-print_funcs=0",
        ]
        print(f"Fuzzing {reader}", flush=True)
        subprocess.run([*program, *options, corpus], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
