"""Turns what a chip's runs captured into figures, each with its budget."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import budgets
from amd_loops import FMA, MATRIX_OPERATION, main_loop
from budgets import Budget
from capture import Capture, Pipeline
from chips import CHIPS
from workloads import LONG_TOKENS, SHORT_TOKENS

LONG_ATTENTION_WORKLOADS = ("long-training", "long-embedding")


@dataclass(frozen=True)
class Figure:
    budget: Budget
    subject: str
    value: float | None
    """None if the kernel or its loop was not found. That fails, so a renamed kernel is noticed."""
    source: Path | None = None
    """The machine code that it was read from."""

    @property
    def passes(self) -> bool:
        return self.value is not None and self.budget.allows(self.value)


def measure(chip: str, limits: str, runs: dict[str, Capture]) -> Iterator[Figure]:
    """`runs` has a capture for each workload that ran."""
    yield from spills(chip, runs.values())
    if limits != "own":
        return
    yield from dispatch_counts(runs)
    if chip == budgets.FMA_CHIP:
        if "base" in runs:
            yield from matmul_loops(runs["base"])
        for workload in LONG_ATTENTION_WORKLOADS:
            if workload in runs:
                yield from attention_loops(runs[workload])
    if chip == budgets.MATRIX_CHIP and "base-mixed" in runs:
        yield from cooperative_loops(runs["base-mixed"])


def spills(chip: str, runs: Iterable[Capture]) -> Iterator[Figure]:
    driver = CHIPS[chip].driver

    def spilled(pipeline: Pipeline) -> tuple[float, float]:
        return pipeline.statistics[driver.spills], pipeline.statistics[driver.scratch]

    pipelines = [pipeline for run in runs for pipeline in run.pipelines]
    # Workloads compile many of the same shaders.
    distinct = {each.stem.with_suffix(".wgsl").read_text(): each for each in pipelines}.values()
    spilling = by_kernel(each for each in distinct if any(spilled(each)))
    if distinct and not spilling:
        registers = max(each.statistics[driver.registers] for each in distinct)
        subject = f"{len(distinct)} pipelines, of up to {registers:.0f} registers"
        yield Figure(budgets.SPILLS, subject, 0)
    for kernel, group in spilling.items():
        worst = max(group, key=spilled)
        count, scratch = spilled(worst)
        subject = f"{kernel}: {count:.0f} spills, {scratch:.0f} B"
        yield Figure(budgets.SPILLS, subject, len(group), worst.stem)


def dispatch_counts(runs: dict[str, Capture]) -> Iterator[Figure]:
    steps = {
        "base": budgets.BASE_DISPATCHES,
        "base-mixed": budgets.BASE_DISPATCHES,
        "tiny": budgets.TINY_DISPATCHES,
    }
    for workload, budget in steps.items():
        if workload in runs:
            yield Figure(budget, workload, step_length(runs[workload]))
    if "t5-greedy" in runs and "t5-greedy-longer" in runs:
        more = len(runs["t5-greedy-longer"].dispatches) - len(runs["t5-greedy"].dispatches)
        each = more / (LONG_TOKENS - SHORT_TOKENS) if more > 0 else None
        yield Figure(budgets.TOKEN_DISPATCHES, "t5-small", each)


def step_length(bench: Capture) -> int:
    step = next(row for row in json.loads(bench.output) if row["operation"] == "training_step")
    return int(step["dispatches"])


def product_shares(bench: Capture) -> dict[str, float]:
    """Each matmul kernel's share of the multiplications in a training step's products."""
    # The first step may have other work before it. The run repeats the step, so any later stretch
    # of its length holds each dispatch once.
    length = step_length(bench)
    products: Counter[str] = Counter()
    for dispatch in bench.dispatches[length : 2 * length]:
        pipeline = dispatch.pipeline
        is_product = pipeline.label.startswith("matmul/") and "sum_splits" not in pipeline.label
        if is_product and pipeline.parameter_offsets.keys() >= set("mnk"):
            products[pipeline.kernel] += math.prod(map(dispatch.parameter, "mnk"))
    return {kernel: count / products.total() for kernel, count in products.most_common() if count}


def matmul_loops(base: Capture) -> Iterator[Figure]:
    kernels = by_kernel(base.pipelines)
    shares = product_shares(base)
    if not shares:
        yield Figure(budgets.MATMUL_FMA_SHARE, "matmul/* with parameters m, n and k", None)
    for kernel, share in shares.items():
        if share <= budgets.MAJOR_KERNEL:
            continue
        subject = f"{kernel} ({share:.0%} of base)"
        fma_shares = []
        overlaps = []
        for pipeline in kernels[kernel]:
            loop = main_loop(pipeline.stem.with_suffix(".isa"), FMA, must_load=True)
            fma_share = loop.share(FMA) if loop else None
            overlap = loop.overlap() if loop else None
            fma_shares.append(Figure(budgets.MATMUL_FMA_SHARE, subject, fma_share, pipeline.stem))
            overlaps.append(Figure(budgets.MATMUL_OVERLAP, subject, overlap, pipeline.stem))
        yield worst_of(fma_shares)
        yield worst_of(overlaps)


def attention_loops(run: Capture) -> Iterator[Figure]:
    def figure(pipeline: Pipeline) -> Figure:
        loop = main_loop(pipeline.stem.with_suffix(".isa"), FMA, must_load=False)
        share = loop.share(FMA) if loop else None
        return Figure(budgets.ATTENTION_FMA_SHARE, pipeline.kernel, share, pipeline.stem)

    dispatched = {dispatch.pipeline for dispatch in run.dispatches}
    forward = [each for each in run.pipelines if each.label.startswith("attention/tiled/forward")]
    kernels = by_kernel(each for each in forward if each in dispatched)
    if not kernels:
        yield Figure(budgets.ATTENTION_FMA_SHARE, "attention/tiled/forward", None)
    for group in kernels.values():
        yield worst_of(map(figure, group))


def cooperative_loops(base: Capture) -> Iterator[Figure]:
    def is_measured(pipeline: Pipeline) -> bool:
        tile = {pipeline.constants.get(side) for side in ("TILE_ROWS", "TILE_COLUMNS")}
        is_cooperative = pipeline.label.startswith("matmul/cooperative")
        return is_cooperative and tile == {budgets.COOPERATIVE_TILE}

    def figure(pipeline: Pipeline) -> Figure:
        loop = main_loop(pipeline.stem.with_suffix(".isa"), MATRIX_OPERATION, must_load=True)
        others = len(loop.instructions) / loop.count(MATRIX_OPERATION) - 1 if loop else None
        return Figure(budgets.COOPERATIVE_OVERHEAD, pipeline.kernel, others, pipeline.stem)

    kernels = by_kernel(filter(is_measured, base.pipelines))
    if not kernels:
        subject = f"matmul/cooperative* with a tile of {budgets.COOPERATIVE_TILE}"
        yield Figure(budgets.COOPERATIVE_OVERHEAD, subject, None)
    for group in kernels.values():
        yield worst_of(map(figure, group))


def by_kernel(pipelines: Iterable[Pipeline]) -> dict[str, list[Pipeline]]:
    groups = defaultdict(list)
    for pipeline in pipelines:
        groups[pipeline.kernel].append(pipeline)
    return dict(groups)


def worst_of(figures: Iterable[Figure]) -> Figure:
    def badness(figure: Figure) -> float:
        if figure.value is None:
            return math.inf
        return figure.value if figure.budget.at_least is None else -figure.value

    return max(figures, key=badness)
