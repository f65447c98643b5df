"""Whether a peer gave wgformer's answers. If it did not, the two did different work."""

import math
from dataclasses import dataclass

MIN_COSINE = 0.9999
MAX_SCORE_ERROR = 1e-3
MIN_IDENTICAL_GREEDY = 0.95
# CTranslate2 stops a search as `early_stopping: true` does, so a few lines differ by default.
MIN_IDENTICAL_WITH_BEAMS = 0.8


@dataclass(frozen=True)
class Agreement:
    value: float
    minimum: float
    description: str

    def is_enough(self) -> bool:
        return self.value >= self.minimum


def of_embeddings(ours: list[list[float]], theirs: list[list[float]]) -> Agreement:
    least = min(cosine(a, b) for a, b in zip(ours, theirs, strict=True))
    description = f"the least cosine with wgformer's is {least:.7f} (at least {MIN_COSINE})"
    return Agreement(least, MIN_COSINE, description)


def cosine(a: list[float], b: list[float]) -> float:
    """0 where a vector is zero or not finite, because `min` can pass over a NaN."""
    lengths = math.hypot(*a) * math.hypot(*b)
    if len(a) != len(b) or not 0 < lengths < math.inf:
        return 0.0
    return sum(x * y for x, y in zip(a, b, strict=True)) / lengths


def of_scores(ours: list[float], theirs: list[float]) -> Agreement:
    near = sum(abs(a - b) <= MAX_SCORE_ERROR for a, b in zip(ours, theirs, strict=True))
    description = f"{near} of {len(ours)} scores are within {MAX_SCORE_ERROR} of wgformer's"
    return Agreement(near / len(ours), 1, description)


def of_translations(ours: list[str], theirs: list[str], beam: int) -> Agreement:
    identical = sum(a == b for a, b in zip(ours, theirs, strict=True))
    share = identical / len(ours)
    minimum = MIN_IDENTICAL_GREEDY if beam == 1 else MIN_IDENTICAL_WITH_BEAMS
    description = (
        f"{identical} of {len(ours)} translations are wgformer's ({share:.0%}, at least "
        f"{minimum:.0%}); it wrote {count_words(theirs)} words, and wgformer {count_words(ours)}"
    )
    return Agreement(share, minimum, description)


def count_words(lines: list[str]) -> int:
    return sum(len(line.split()) for line in lines)
