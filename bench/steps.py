"""Whole training steps, in every mode of every framework."""

from statistics import median

from turns import MEGABYTE, Entrant, Result, measure, microseconds, print_row, speedups

OURS = ("oarlock", "default", "full_graph")
BFLOAT16_TOLERANCE = 2e-2  # Of losses that are computed with eight bits.
EAGER_PEERS = ("torch", "paddle")
# Each column's framework and mode.
COLUMNS = {
    "oarlock": ("oarlock", "eager"),
    "default": ("oarlock", "default"),
    "full_graph": ("oarlock", "full_graph"),
    "torch": ("torch", "eager"),
    "t.compile": ("torch", "compile"),
    "paddle": ("paddle", "eager"),
    "p.static": ("paddle", "static_loss"),
    "jax": ("jax", "eager"),
}
PEERS = [name for name in COLUMNS if name not in OURS]
# What is compared with the fastest of which others.
RATIOS = {
    "eager / eager peers": ("oarlock", EAGER_PEERS),
    "full_graph / all peers": ("full_graph", PEERS),
    "full_graph / eager": ("full_graph", ["oarlock"]),
    "default / eager": ("default", ["oarlock"]),
}

# By workload and column.
Table = dict[str, dict[str, Result]]


def entrants_of(pythons: dict[str, str], only_eager: bool) -> dict[str, Entrant]:
    return {
        name: Entrant(pythons[module], module, mode)
        for name, (module, mode) in COLUMNS.items()
        if module in pythons and (mode == "eager" or not only_eager)
    }


def spread(ratios: list[float]) -> str:
    return f"{median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})" if ratios else "-"


def compare(
    workloads: list[str], entrants: dict[str, Entrant], turns: int, seconds: float
) -> Table:
    print(f"\nMicroseconds a step: the median of {turns} turns")
    print_row("", entrants)
    table = {}
    for workload in workloads:
        results = table[workload] = measure(workload, entrants, turns, seconds)
        times = {name: microseconds(median(result.steps)) for name, result in results.items()}
        print_row(workload, [times.get(name, "fails") for name in entrants])

    print("\nSpeed-ups over the fastest of the others: median (range)")
    print_row("", [], RATIOS)
    for workload, results in table.items():
        print_row(workload, [], [spread(speedups(results, *pair)) for pair in RATIOS.values()])

    figures = {
        "The first three steps together, ms": lambda r: f"{1000 * r.ready['first_steps']:,.1f}",
        "Peak tensor memory, MB": lambda r: f"{r.tensor_peak / MEGABYTE:.2f}",
        "Peak resident memory, MB": lambda r: f"{r.peak / MEGABYTE:.0f}",
        "Loss after six steps": lambda r: f"{r.ready['loss']:.5g}",
        "Import beyond NumPy's, ms": lambda r: f"{1000 * r.ready['import']:.0f}",
    }
    for title, figure in figures.items():
        names = [name for name in entrants if name in OURS or "tensor" not in title]
        print(f"\n{title}")
        print_row("", names)
        for workload, results in table.items():
            print_row(workload, [figure(results[n]) if n in results else "-" for n in names])

    versions = {entrants[n].module: r.ready["version"] for n, r in table[workloads[0]].items()}
    print("\n" + ", ".join(f"{module} {version}" for module, version in versions.items()))
    return table


def compare_autocast(
    models: list[str], pythons: dict[str, str], turns: int, seconds: float
) -> None:
    entrants = {module: Entrant(python, module, "autocast") for module, python in pythons.items()}
    entrants["float32"] = Entrant(pythons["oarlock"], "oarlock")
    print(f"\nMicroseconds an eager step: the median of {turns} turns")
    print_row("", entrants, ["over torch", "over float32"])
    for model in models:
        results = measure(model, entrants, turns, seconds, tolerance=BFLOAT16_TOLERANCE)
        ratios = [spread(speedups(results, "oarlock", [other])) for other in ("torch", "float32")]
        print_row(model, [microseconds(median(each.steps)) for each in results.values()], ratios)
