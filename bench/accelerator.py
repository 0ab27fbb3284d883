"""Whole training steps on an accelerator, beside eager PyTorch if that is a GPU."""

from statistics import median

from steps import spread
from turns import Entrant, measure, microseconds, print_row, speedups

MODES = {"oarlock": "eager", "full_graph": "full_graph", "replayed": "device_graph"}


def compare(
    workloads: list[str], pythons: dict[str, str], device: str, turns: int, seconds: float
) -> None:
    entrants = {
        name: Entrant(pythons["oarlock"], "oarlock", mode, device) for name, mode in MODES.items()
    }
    if "torch" in pythons:
        entrants["torch"] = Entrant(pythons["torch"], "torch", "eager", device)
    print(f"\nMicroseconds a step on {device}: the median of {turns} turns")
    print_row("", entrants, ["eager / torch", "replayed / torch"])
    for workload in workloads:
        results = measure(workload, entrants, turns, seconds)
        times = [microseconds(median(result.steps)) for result in results.values()]
        ratios = [spread(speedups(results, ours, ["torch"])) for ours in ("oarlock", "replayed")]
        print_row(workload, times, ratios)
    versions = {entrants[name].module: result.ready["version"] for name, result in results.items()}
    print(", ".join(f"{module} {version}" for module, version in versions.items()))
