"""Runs PP-OCRv4's three networks through paddle.inference, beside the other inference runtimes.

Each measurement has a process of its own, and they take turns. The best of each figure counts, for
Paddle also over one thread and all. OpenVINO reads Paddle's files, and ONNX Runtime reads
RapidOCR's conversions of them. Outputs must agree with Oarlock's to 1e-4.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
FOLDERS = {
    "det": "ch_PP-OCRv4_det_infer",
    "rec": "ch_PP-OCRv4_rec_infer",
    "cls": "ch_ppocr_mobile_v2_cls_infer",
}
FIGURES = {"repeated": 1000, "changing": 1000, "first": 1000, "peak": 1}
CORES = len(os.sched_getaffinity(0))


class Entrant(NamedTuple):
    command: list[str]
    engine: str
    models: dict[str, Path]
    threads: tuple[int, ...] = (CORES,)

    def ask(self, network: str, threads: int, job: str) -> Any:
        arguments = [self.engine, self.models[network], network, str(threads), job]
        done = subprocess.run(
            [*self.command, HERE / "worker.py", *arguments],
            env=os.environ | {"PYTHONPATH": str(HERE.parents[1] / "python")},
            capture_output=True,
            text=True,
        )
        if done.returncode != 0:
            sys.exit(done.stderr[-3000:])
        return json.loads(done.stdout.splitlines()[-1])


def models_of(python: str, package: str) -> Path:
    probe = f"import importlib.util as u; print(u.find_spec('{package}').origin)"
    return Path(subprocess.check_output([python, "-c", probe], text=True).strip()).parent / "models"


def find_entrants(python: str) -> dict[str, Entrant]:
    models = models_of(python, "rapidocr_paddle")
    folders = {name: models / folder for name, folder in FOLDERS.items()}
    entrants = {
        "oarlock": Entrant([python, "-m", "oarlock", "run"], "paddle", folders),
        "paddle": Entrant([python], "paddle", folders, (CORES, 1)),
    }
    for engine in ("openvino", "onnxruntime"):
        variable = f"OARLOCK_BENCH_{engine.upper()}"
        if not (other := os.environ.get(variable)):
            print(f"Leaving out {engine}. Set {variable} to a Python that has it.")
        elif engine == "openvino":
            entrants[engine] = Entrant([other], engine, folders)
        else:
            converted = models_of(other, "rapidocr_onnxruntime")
            files = {name: next(converted.glob(f"*_{name}_infer.onnx")) for name in FOLDERS}
            entrants[engine] = Entrant([other], engine, files)
    return entrants


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python", type=os.path.abspath, help="one that has Paddle and RapidOCR")
    parser.add_argument("--turns", type=int, default=2, choices=range(1, 21), metavar="N")
    options = parser.parse_args()
    entrants = find_entrants(options.python)
    print("ms for a repeated shape, a new shape and the first result; peak MB; outputs' difference")
    worst = 0.0
    for network in FOLDERS:
        runs: dict[str, list[Any]] = {name: [] for name in entrants}
        for name, entrant in [*entrants.items()] * options.turns:
            runs[name] += [entrant.ask(network, count, "time") for count in entrant.threads]
        best = {}
        for name, own in runs.items():
            best[name] = [unit * min(run[key] for run in own) for key, unit in FIGURES.items()]
            samples = zip(own[0]["sample"], runs["oarlock"][0]["sample"], strict=True)
            worst = max(worst, difference := max(abs(a - b) for a, b in samples))
            print(f"{network} {name:<12}", *(f"{x:9.1f}" for x in best[name]), f"{difference:9.0e}")
        ratios = [min(peers) / ours for ours, *peers in zip(*best.values(), strict=True)]
        print(f"{network} {'best / ours':<12}", *(f"{ratio:9.2f}" for ratio in ratios), flush=True)
    resident = entrants["oarlock"].ask("cls", CORES, "soak")
    print("MB after each 1,000 of 5,000 shapes:", *(f"{size:.1f}" for size in resident))
    return 0 if worst <= 1e-4 else 1


if __name__ == "__main__":
    sys.exit(main())
