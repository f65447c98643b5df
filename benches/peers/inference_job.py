"""What the programs that embed or translate lines share: the job, its timing and its result."""

import argparse
import contextlib
import importlib
import json
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from wall_clock import Json, measure, with_rate

# A pass over all the lines meets every shape that later passes will.
WARM_UPS = 1
SAMPLES = 3


class LeftOutError(Exception):
    """This machine cannot run the job as it is meant to be run. The message says why."""


def require(module: str, package: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise LeftOutError(f"it needs the Python package {package} ({error})") from error


def read_lines(job: Json) -> list[str]:
    return Path(job["lines"]).read_text(encoding="utf-8").removesuffix("\n").split("\n")


def time_passes(process_lines: Callable[[], list[Any]], batch_tokens: int) -> Json:
    """Times passes over the lines. `outputs` is what the last of them gave, one for each line."""
    outputs: list[Any] = []

    def work() -> None:
        nonlocal outputs
        outputs = process_lines()

    timing = with_rate(measure(work, WARM_UPS, SAMPLES), "lines_per_second", len(outputs))
    return timing | {"batch_tokens": batch_tokens, "outputs": outputs}


def fastest(results: list[Json]) -> Json:
    return min(results, key=lambda result: result["milliseconds"])


def main(run: Callable[[Json], Json], description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("job", type=json.loads, metavar="JOB", help="a JSON object")
    job = parser.parse_args().job
    try:
        # Libraries print notices, and standard output is for the result alone.
        with contextlib.redirect_stdout(sys.stderr):
            result = run(job)
    except LeftOutError as error:
        result = {"left_out": str(error)}
    print(json.dumps(result))
