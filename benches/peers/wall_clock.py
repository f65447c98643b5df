"""Wall-clock timing, once compiling is over."""

import math
import statistics
import time
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]

# Long enough for an idle GPU to raise its clocks.
WARM_UP_SECONDS = 0.5
# Quick work is repeated for about this long, so that the wait for the device counts for little.
SAMPLE_SECONDS = 0.1


def measure(
    work: Callable[[], object],
    min_warm_ups: int,
    sample_count: int,
    wait_for_device: Callable[[], object] | None = None,
) -> Json:
    """The median time, and the samples' range as a share of it."""

    def seconds_each(repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        if wait_for_device:
            wait_for_device()
        return (time.perf_counter() - start) / repeats

    warm_ups = [seconds_each(1) for _ in range(min_warm_ups)]
    while sum(warm_ups) < WARM_UP_SECONDS:
        warm_ups.append(seconds_each(1))
    repeats = math.ceil(SAMPLE_SECONDS / min(warm_ups))
    samples = [seconds_each(repeats) for _ in range(sample_count)]
    seconds = statistics.median(samples)
    return {
        "milliseconds": seconds * 1e3,
        "spread": (max(samples) - min(samples)) / seconds,
        "warm_up_seconds": sum(warm_ups),
    }


def with_rate(timing: Json, name: str, amount: float) -> Json:
    return timing | {name: amount / timing["milliseconds"] * 1e3}
