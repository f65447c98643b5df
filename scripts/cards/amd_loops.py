"""Finds the loops in AMD machine code, and counts what they hold.

Counts are static: both sides of a branch count, and an inner loop counts once.
"""

import re
from collections import Counter, deque
from dataclasses import dataclass
from pathlib import Path

# Only f32 sums count, so that index arithmetic with v_mad_u32 does not.
FMA = re.compile(r"v_(dual_)?(fma|fmac|fmaak|fmamk|fma_mix|mac|mad)_f32")
MATRIX_OPERATION = re.compile(r"v_wmma_")
MEMORY_LOAD = re.compile(r"(buffer|global)_load_")
# It waits until no more than this many loads are outstanding. They return in order.
MEMORY_WAIT = re.compile(r"s_waitcnt .*vmcnt\((\d+)\)")
LABEL = re.compile(r"(BB\d+):")
BRANCH = re.compile(r"s_c?branch\w* (BB\d+)")

# An inner loop counts as the main loop if it has this share of that one's arithmetic.
NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Loop:
    label: str
    span: range
    """Its place among the shader's instructions."""
    instructions: list[str]

    def count(self, kind: re.Pattern[str]) -> int:
        return sum(1 for instruction in self.instructions if kind.match(instruction))

    def share(self, kind: re.Pattern[str]) -> float:
        return self.count(kind) / len(self.instructions)

    def encloses(self, other: "Loop") -> bool:
        inside = self.span.start <= other.span.start and other.span.stop <= self.span.stop
        return inside and self.span != other.span

    def overlap(self) -> float:
        """The share of its FMAs that run between a load and its wait, for the worst load.

        It reads the waits of RDNA2 and RDNA3. A load may be awaited in the next trip.
        """
        fmas = 0
        issued_at: deque[int] = deque()
        overlaps = []
        for instruction in 2 * self.instructions:
            if FMA.match(instruction):
                fmas += 1
            elif MEMORY_LOAD.match(instruction):
                issued_at.append(fmas)
            elif wait := MEMORY_WAIT.match(instruction):
                while len(issued_at) > int(wait[1]):
                    overlaps.append(fmas - issued_at.popleft())
        return min(1.0, min(overlaps, default=0) / self.count(FMA))

    def describe(self) -> str:
        opcodes = Counter(instruction.split()[0] for instruction in self.instructions)
        lines = [f"The loop at {self.label} has {len(self.instructions)} instructions:"]
        lines += [f"{count:6} {opcode}" for opcode, count in opcodes.most_common()]
        return "\n".join(lines) + "\n"


def read_loops(listing: Path) -> list[Loop]:
    """A loop runs from a label to the last branch back to it."""
    instructions: list[str] = []
    starts = {}
    ends = {}
    for line in listing.read_text().splitlines():
        code = line.partition(";")[0].strip()
        if label := LABEL.fullmatch(code):
            starts[label[1]] = len(instructions)
        elif code:
            instructions.append(code)
            if (branch := BRANCH.match(code)) and branch[1] in starts:
                ends[branch[1]] = len(instructions)
    spans = {label: range(starts[label], end) for label, end in ends.items()}
    return [
        Loop(label, span, instructions[span.start : span.stop]) for label, span in spans.items()
    ]


def main_loop(listing: Path, arithmetic: re.Pattern[str], *, must_load: bool) -> Loop | None:
    """The innermost loop that does most of the arithmetic.

    A shader may have that loop twice, as for inner tiles and edge tiles. The leaner one counts.
    """
    loops = [loop for loop in read_loops(listing) if loop.count(arithmetic)]
    if must_load:
        loops = [loop for loop in loops if loop.count(MEMORY_LOAD)]

    def is_wrapper(outer: Loop) -> bool:
        enough = NEARLY_ALL * outer.count(arithmetic)
        return any(outer.encloses(loop) and loop.count(arithmetic) >= enough for loop in loops)

    most = max((loop.count(arithmetic) for loop in loops), default=0)
    mains = [
        loop
        for loop in loops
        if loop.count(arithmetic) >= NEARLY_ALL * most and not is_wrapper(loop)
    ]
    return max(mains, key=lambda loop: loop.share(arithmetic), default=None)
