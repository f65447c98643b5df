"""What the compilers' output must stay within. measures.py says how each figure is found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    title: str
    at_least: float | None = None
    at_most: float | None = None
    style: str = ".0f"

    def allows(self, value: float) -> bool:
        too_low = self.at_least is not None and value < self.at_least
        too_high = self.at_most is not None and value > self.at_most
        return not (too_low or too_high)

    def __str__(self) -> str:
        bounds = [(">=", self.at_least), ("<=", self.at_most)]
        return " ".join(f"{sign} {end:{self.style}}" for sign, end in bounds if end is not None)


# On every chip, with its own limits and with WebGPU's.
SPILLS = Budget("Pipelines that spill", at_most=0)

# On every chip, with its own limits.
BASE_DISPATCHES = Budget("Dispatches in a step", at_most=430)
TINY_DISPATCHES = Budget("Dispatches in a step", at_most=300)
TOKEN_DISPATCHES = Budget("Dispatches for a token", at_most=55)

# On RDNA2, for each matmul kernel that does more than MAJOR_KERNEL of a base step's products.
FMA_CHIP = "navi21"
MAJOR_KERNEL = 0.05
MATMUL_FMA_SHARE = Budget("FMA share of the loop", at_least=0.75, style=".1%")
# The wait for memory comes after the FMAs. The compiler may move the last few past it.
MATMUL_OVERLAP = Budget("FMAs between load and wait", at_least=0.75, style=".0%")
ATTENTION_FMA_SHARE = Budget("FMA share of the loop", at_least=0.60, style=".1%")

# On RDNA3, for each cooperative kernel whose tile has this side.
MATRIX_CHIP = "navi31"
COOPERATIVE_TILE = 128
COOPERATIVE_OVERHEAD = Budget("Others per matrix operation", at_most=7, style=".1f")
