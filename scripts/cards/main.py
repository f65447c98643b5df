"""Runs wgformer on the drivers of real GPUs, and compares what they compile with the budgets.

`scripts/portability cards` fetches Mesa, builds the layer and calls this. The variables CHIPS,
LIMITS and WORKLOADS each narrow the run to the names that they list.
"""

import argparse
import os
import sys
import time
from collections.abc import Collection
from pathlib import Path

import workloads
from amd_loops import read_loops
from capture import Capture
from chips import CHIPS, LIMITS, RADV, RunFailed, Runner
from measures import Figure, measure

HEADINGS = ["Chip", "Limits", "Measure", "Of", "Found", "Budget", "", "Files"]


def chosen(variable: str, names: Collection[str]) -> list[str]:
    wanted = os.environ.get(variable, "").split()
    for name in wanted:
        if name not in names:
            sys.exit(f"{variable} has '{name}'. Choose from: {' '.join(names)}")
    return [name for name in names if name in wanted or not wanted]


def write_loops(run: Capture) -> None:
    for pipeline in run.pipelines:
        loops = read_loops(pipeline.stem.with_suffix(".isa"))
        pipeline.stem.with_suffix(".loops").write_text("\n".join(loop.describe() for loop in loops))


def cells(figure: Figure) -> list[str]:
    budget = figure.budget
    found = "not found" if figure.value is None else f"{figure.value:{budget.style}}"
    files = f"{figure.source.parent.name}/{figure.source.name[:3]}-*" if figure.source else ""
    return [
        budget.title,
        figure.subject,
        found,
        str(budget),
        "ok" if figure.passes else "FAIL",
        files,
    ]


def format_table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("wgformer", "mesa", "layer", "out"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    options = parser.parse_args()
    devices = [(chip, each) for chip in chosen("CHIPS", CHIPS) for each in chosen("LIMITS", LIMITS)]
    names = chosen("WORKLOADS", workloads.WORKLOADS)
    runner = Runner(options.wgformer, options.mesa, options.layer)
    inputs = options.out / "inputs"
    workloads.write_inputs(inputs)

    rows = []
    for chip, limits in devices:
        started = time.monotonic()
        runs = {}
        for name in names:
            folder = options.out / f"{chip}-{limits}" / name
            try:
                runs[name] = runner.run(
                    CHIPS[chip], limits, workloads.arguments(name, inputs), folder
                )
            except RunFailed as error:
                rows.append(
                    [chip, limits, "The run", name, str(error), "", "FAIL", f"{name}/log.txt"]
                )
                continue
            if CHIPS[chip].driver is RADV:
                write_loops(runs[name])
        rows += [[chip, limits, *cells(figure)] for figure in measure(chip, limits, runs)]
        print(f"{chip} with {limits} limits: {time.monotonic() - started:.0f} s", file=sys.stderr)

    version = (options.mesa / "mesa-version").read_text().strip()
    report = f"Mesa {version}\n{format_table([HEADINGS, *rows])}\n"
    (options.out / "table.txt").write_text(report)
    print(report, end="")
    if failures := sum("FAIL" in row for row in rows):
        sys.exit(f"{failures} rows fail. The files are in {options.out}/CHIP-LIMITS.")


if __name__ == "__main__":
    main()
