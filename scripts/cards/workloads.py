"""The commands that each chip runs, with wgformer's default variants."""

from pathlib import Path

BASE = "bench --json --model base --vocab-size 32000 --batch-tokens 4096"
T5 = "translate --model google-t5/t5-small"
LONG = "train --train {inputs}/long.tsv --out model --preset small --layers 1 --tokenizer words"
LONG += " --batch-tokens 2048 --max-steps 1"

# Greedy decoding runs to two lengths. The difference in dispatches leaves out the encoder's.
SHORT_TOKENS = 8
LONG_TOKENS = 16
LONG_SENTENCE_WORDS = 250


def decoding(sentences: str, tokens: int, options: str) -> str:
    """Every logit reads as zero, so the length must be fixed."""
    return f"{T5} {{inputs}}/{sentences} --min-length {tokens} --max-length {tokens} {options}"


WORKLOADS = {
    "base": BASE,
    "base-mixed": f"{BASE} --precision mixed",
    "tiny": "bench --json --model tiny --batch-tokens 8192",
    "t5-greedy": decoding("one.txt", SHORT_TOKENS, "--beam 1"),
    "t5-greedy-longer": decoding("one.txt", LONG_TOKENS, "--beam 1"),
    "t5-beams": decoding("several.txt", SHORT_TOKENS, "--beam 4"),
    "t5-f16": decoding("several.txt", SHORT_TOKENS, "--beam 4 --weights f16"),
    "t5-int8": decoding("several.txt", SHORT_TOKENS, "--beam 4 --weights int8"),
    "long-training": LONG,
    "long-mixed": f"{LONG} --precision mixed",
    # A head width that is no multiple of 16 takes other paths through attention.
    "long-head-40": f"{LONG} --width 160 --heads 4",
    "long-embedding": "embed --model sentence-transformers/all-MiniLM-L6-v2 {inputs}/long.txt",
}


def arguments(workload: str, inputs: Path) -> list[str]:
    # A mock device cannot say how much memory it has.
    words = f"{WORKLOADS[workload]} --max-memory 6GiB".split()
    return [word.format(inputs=inputs) for word in words]


def write_inputs(folder: Path) -> None:
    folder.mkdir(parents=True)
    sentences = [f"translate English to German: The train leaves at {hour}.\n" for hour in range(8)]
    (folder / "one.txt").write_text(sentences[0])
    (folder / "several.txt").write_text("".join(sentences))
    # These numbers are one token each, to MiniLM too.
    texts = [
        " ".join(str((first + index) % 100) for index in range(LONG_SENTENCE_WORDS))
        for first in range(32)
    ]
    (folder / "long.txt").write_text("".join(f"{text}\n" for text in texts))
    (folder / "long.tsv").write_text("".join(f"{text}\t{text[::-1]}\n" for text in texts))
