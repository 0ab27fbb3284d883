"""Both modes of to_static, each holding a whole step, beside eager mode and torch.compile."""

from statistics import median

from turns import MEGABYTE, Entrant, measure, microseconds, print_row, speedup

MODES = ("default", "full_graph")
TORCH = "compile"


def compare(workloads: list[str], pythons: dict, turns: int, seconds: float) -> None:
    entrants = {"oarlock": Entrant(pythons["oarlock"], "oarlock")}
    entrants |= {mode: Entrant(pythons["oarlock"], "oarlock", mode) for mode in MODES}
    if "torch" in pythons:
        entrants[TORCH] = Entrant(pythons["torch"], "torch", TORCH)
    headings = ["eager", *MODES, "t.compile"][: len(entrants)]

    print("\nto_static: microseconds a step, and the speed-up of full_graph=True")
    print_row("", headings, ["over eager", "over torch.compile"])
    table = {}
    for workload in workloads:
        results = table[workload] = measure(workload, entrants, turns, seconds)
        times = [
            microseconds(median(results[n].steps)) if n in results else "fails" for n in entrants
        ]
        ratios = [speedup(results, [rival], "full_graph") for rival in ("oarlock", TORCH)]
        print_row(workload, times, ratios)

    print("\nThe first three steps together, ms")
    for workload, results in table.items():
        print_row(
            workload, [f"{1000 * result.ready['first_steps']:,.1f}" for result in results.values()]
        )
    print("\nPeak tensor memory, MB")
    for workload, results in table.items():
        peaks = [results[name].tensor_peak for name in ("oarlock", *MODES)]
        print_row(workload, [f"{peak / MEGABYTE:.2f}" for peak in peaks])
