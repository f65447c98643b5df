"""Compares wgformer with transformers on real checkpoints. Too long for CI.

    python scripts/compare_transformers.py --data NEWSTEST2014 [ROW ...]

Prints one line for each check, and fails if any misses its target. The oracle's answers are cached,
and only computing them needs torch, transformers, sentence-transformers and sacrebleu. The rows
that measure time and memory need huggingface_hub and Linux.
"""

import argparse
import hashlib
import importlib
import json
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
SMALL_MODEL = ROOT / "tests/fixtures/transformers/t5"

T5 = "google-t5/t5-small"
FLAN = "google/flan-t5-small"
FLAN_BASE = "google/flan-t5-base"
BART = "facebook/bart-base"
BART_CNN = "facebook/bart-large-cnn"
BERT = "google-bert/bert-base-uncased"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
GPT2 = "distilbert/distilgpt2"
EMBEDDERS = [
    MINILM,
    "sentence-transformers/all-mpnet-base-v2",
    "FacebookAI/xlm-roberta-base",
    "FacebookAI/roberta-base",
    "albert/albert-base-v2",
]
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
ENTAILMENT = "facebook/bart-large-mnli"

PREFIX = "translate English to German: "
FLAGS = {"num_beams": "--beam", "max_new_tokens": "--max-length"}
RELATIVE_ERROR = 1e-4
MIN_COSINE = 0.99999
SCORE_ERROR = 1e-3
# A near tie is one that this much noise on the oracle's own scores turns the other way.
TIE_NOISE = 1e-3

SENTENCES = [
    "The ferry leaves at dawn.",
    "Nobody had told the baker that the road was closed.",
    "Prices rose by 3.5% in March, the fastest pace since 2011.",
    "Why do cats purr?",
    "She tuned the old piano before the guests arrived.",
    "The committee couldn't agree, so the vote was put off until Friday.",
    "A café in Zürich now serves breakfast all night.",
    "Snow fell.",
    "If you heat water in a closed pot, the pressure inside it rises.",
    '"Turn left at the bridge," he said, "and follow the river."',
]
INSTRUCTIONS = [
    "Translate to German: The ferry leaves at dawn.",
    "Translate to French: My brother repairs bicycles.",
    "What is the capital of Italy?",
    "Answer yes or no: can a fish climb a tree?",
    "Is this review positive or negative? The soup was cold and the waiter rude.",
    "Write a sentence about a lighthouse.",
    "Summarize: The road was closed for a week after the river flooded the valley.",
    "Tom has 3 apples and buys 4 more. How many has he now? Explain step by step.",
    "Fix the grammar: She go to school every days.",
    "Name three things found in a kitchen.",
]
MASKED = [
    "The ferry leaves <mask> in the morning.",
    "Nobody had told the <mask> that the road was closed.",
    "My brother <mask> bicycles for a living.",
    "The capital of Italy is <mask>.",
    "After the storm, <mask> and went home.",
]
PROMPTS = [
    "The ferry leaves at",
    "Once upon a time, there was a",
    "Prices rose by 3.5% in March,",
    "Why do cats purr?",
    "The best way to learn a language is",
    "def main():",
    "A café in Zürich",
    "Snow",
    "If you heat water in a closed pot,",
    '"Turn left at the bridge," he said,',
]
ARTICLE = (
    "The island town of Marrow Bay reopened its harbour on Tuesday, eleven months after a winter "
    "storm tore away the outer wall and sank nine fishing boats. Several hundred residents stood "
    "in light rain to watch the first ferry tie up at the new pier. The repairs cost 14 million "
    "pounds, about a third more than planned, because divers found that the old foundations had "
    "been hollowed out by the tide. The regional government paid for most of the work, and the "
    "town raised the rest through a levy on holiday homes. While the harbour was closed, food and "
    "fuel had to be landed on a beach by barge, and shops often ran short in bad weather. Visitor "
    "numbers fell by half, and two of the five hotels shut for good. The new wall is two metres "
    "higher than the old one and is built from interlocking concrete blocks, which engineers say "
    "should withstand the rising sea for at least eighty years. Not everyone is satisfied. Boat "
    "owners complain that mooring fees will double next spring, and some have already moved to the "
    "mainland. The council said it would review the fees in the autumn, and that daily ferry "
    "crossings would resume next week."
)
ODD_TEXT = [
    "",
    " ",
    "  two  spaces  everywhere  ",
    "今天天气很好，我们去公园散步。",
    "Great job 🎉👍🏽 see you soon 👩\u200d👩\u200d👧",
    "ﬁve ① ½ Ａｂｃ ™ ẞ İstanbul ΟΔΟΣ",
    "cafe\u0301 café a\u00a0b a\u200bb a\u3000b so\u00adft",
    "مرحبا بالعالم שלום नमस्ते สวัสดี 한국어 ひらがな",
    "tab\tbell\x07 replacement\ufffd private\ue000 \U00020000",
    "a </s> b [SEP] <mask> <extra_id_0> <|endoftext|>",
    "x" * 150,
]

# A child's peak memory starts from its parent's, so a fresh, small interpreter does the measuring.
MEASURE = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print(usage.ru_maxrss * 1024, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""

Check = tuple[bool, str]
Argument = str | int | Path


class Failure(Exception):
    """wgformer failed, or gave an answer of the wrong size."""


@dataclass(frozen=True)
class Comparison:
    binary: Path
    data: Path
    cache: Path
    scratch: Path

    def oracle(self, function: str, *arguments: object) -> Any:  # noqa: ANN401 (any JSON value)
        question = [function, *arguments]
        digest = hashlib.sha256(json.dumps(question).encode()).hexdigest()
        path = self.cache / f"{function}-{digest[:16]}.json"
        if not path.exists():
            answer = getattr(importlib.import_module("transformers_oracle"), function)(*arguments)
            partial = path.with_suffix(".partial")
            partial.write_text(json.dumps({"question": question, "answer": answer}))
            partial.replace(path)
        return json.loads(path.read_text())["answer"]

    def news(self, language: str, count: int) -> list[str]:
        path = self.data / f"newstest2014.{language}"
        return path.read_text(encoding="utf-8").split("\n")[:count]

    def file(self, lines: Sequence[str], name: str = "source") -> Path:
        path = self.scratch / f"{name}.txt"
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return path

    def test(self, sources: list[str], targets: list[str]) -> list[Argument]:
        return ["--test", self.file(sources), self.file(targets, "target")]

    def run(self, *arguments: Argument, launcher: Sequence[str] = ()) -> tuple[Any, str]:
        command = [str(each) for each in (self.binary, *arguments, "--json")]
        done = subprocess.run([*launcher, *command], capture_output=True, encoding="utf-8")
        if done.returncode != 0:
            raise Failure(f"{' '.join(command)} ended with {done.returncode}:\n{done.stderr}")
        return json.loads(done.stdout), done.stderr

    def each_line(self, command: str, model: str, lines: list[str], *flags: Argument) -> list[Any]:
        answers = list(self.run(command, "--model", model, self.file(lines), *flags)[0])
        if len(answers) != len(lines):
            raise Failure(f"{command} gave {len(answers)} answers to {len(lines)} lines")
        return answers

    def generate(
        self, model: str, lines: list[str], options: dict[str, int], *flags: str
    ) -> list[str]:
        settings = [str(each) for name, value in options.items() for each in (FLAGS[name], value)]
        answers = self.each_line("translate", model, lines, *settings, *flags)
        return [answer["text"] for answer in answers]

    def peak_bytes(self, *arguments: Argument) -> tuple[Any, int]:
        answer, messages = self.run(*arguments, launcher=[sys.executable, "-c", MEASURE])
        return answer, int(messages.split()[-1])

    def seconds(self, model: str, lines: list[str], beams: int, tokens: int) -> float:
        """The best of three whole runs, loading included."""
        times = []
        for _ in range(3):
            began = time.perf_counter()
            self.generate(model, lines, {"num_beams": beams, "max_new_tokens": tokens})
            times.append(time.perf_counter() - began)
        return min(times)

    def endless(self, model: str) -> str:
        """A folder with the model, set never to stop before the length limit."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        for name in ("config.json", "model.safetensors", "tokenizer.json"):
            (folder / name).symlink_to(hub_file(model, name))
        settings = json.loads(hub_file(model, "generation_config.json").read_text())
        settings["suppress_tokens"] = [settings["eos_token_id"]]
        (folder / "generation_config.json").write_text(json.dumps(settings))
        return str(folder)


def hub_file(model: str, name: str) -> Path:
    return Path(importlib.import_module("huggingface_hub").hf_hub_download(model, name))


def differences(lines: list[str], ours: list[Any], theirs: list[Any]) -> list[int]:
    rows = [row for row in range(len(lines)) if ours[row] != theirs[row]]
    for row in rows[:10]:
        print(f"  input:  {lines[row]!r}\n  ours:   {ours[row]!r}\n  oracle: {theirs[row]!r}")
    return rows


def close(label: str, ours: list[list[float]], theirs: list[list[float]]) -> Check:
    errors = [math.dist(a, b) / math.hypot(*b) for a, b in zip(ours, theirs, strict=True)]
    passed = all(error <= RELATIVE_ERROR for error in errors)
    return passed, f"{label}: relative error {max(errors):.1e} (at most {RELATIVE_ERROR:.0e})"


def same_text(c: Comparison, model: str, lines: list[str], options: dict[str, int]) -> Check:
    theirs = c.oracle("generate", model, lines, options)
    wrong = differences(lines, c.generate(model, lines, options), theirs)
    return not wrong, f"{model} {options}: {len(lines) - len(wrong)} of {len(lines)} identical"


def t5_small(c: Comparison) -> Iterator[Check]:
    lines = c.news("en", 100)
    prefixed = [PREFIX + line for line in lines]
    for beams in (1, 4):
        options = {"num_beams": beams, "max_new_tokens": 100}
        theirs = c.oracle("generate", T5, prefixed, options)
        ours = c.generate(T5, lines, options, "--prefix", PREFIX)
        wrong = differences(lines, ours, theirs)
        yield len(wrong) <= 1, f"{T5} {options}: {100 - len(wrong)} of 100 identical (at least 99)"
        for row in wrong[:3]:
            tie = c.oracle("near_tie", T5, prefixed[row], options, ours[row], TIE_NOISE)
            yield tie is not None, f"line {row + 1} is {f'a near tie: {tie}' if tie else 'no tie'}"


def flan_t5_small(c: Comparison) -> Iterator[Check]:
    yield same_text(c, FLAN, INSTRUCTIONS, {"num_beams": 1, "max_new_tokens": 24})


def bart_base(c: Comparison) -> Iterator[Check]:
    # Its config.json asks for 4 beams, a forced first token and no repeated trigram.
    yield same_text(c, BART, SENTENCES[:5] + MASKED, {"max_new_tokens": 24})


def distilgpt2(c: Comparison) -> Iterator[Check]:
    yield same_text(c, GPT2, PROMPTS, {"num_beams": 1, "max_new_tokens": 24})


def bart_large_cnn(c: Comparison) -> Iterator[Check]:
    yield same_text(c, BART_CNN, [ARTICLE], {})


def scores(c: Comparison) -> Iterator[Check]:
    english, german = c.news("en", 10), c.news("de", 10)
    for model, sources, targets in [
        (T5, [PREFIX + line for line in english], german),
        (FLAN, [PREFIX + line for line in english], german),
        (BART, english, SENTENCES),
    ]:
        theirs = c.oracle("score", model, sources, targets)
        ours, _ = c.run("score", "--model", model, *c.test(sources, targets))
        yield close(f"{model} log-probabilities", [[a] for a in ours], [[b] for b in theirs])


def bert(c: Comparison) -> Iterator[Check]:
    pairs = [f"{a}\t{b}" for a, b in zip(SENTENCES, INSTRUCTIONS, strict=True)]
    for kind, lines, flags in [("sentences", SENTENCES, []), ("pairs", pairs, ["--pairs"])]:
        theirs = c.oracle("pooled_states", BERT, lines)
        for pooling in ("cls", "mean"):
            ours = c.each_line("embed", BERT, lines, "--pooling", pooling, *flags)
            yield close(f"{BERT} {pooling} of {kind}", ours, theirs[pooling])


def embedders(c: Comparison) -> Iterator[Check]:
    lines = [*SENTENCES, *ODD_TEXT, " ".join([ARTICLE] * 3)]
    for model in EMBEDDERS:
        theirs = c.oracle("embed", model, lines)
        ours = c.each_line("embed", model, lines)
        least = min(
            sum(x * y for x, y in zip(a, b, strict=True)) / math.hypot(*a) / math.hypot(*b)
            for a, b in zip(ours, theirs, strict=True)
        )
        found = f"least cosine {least:.7f} of {len(lines)} (at least {MIN_COSINE})"
        yield least >= MIN_COSINE, f"{model}: {found}"
        yield close(model, ours, theirs)


def reranker(c: Comparison) -> Iterator[Check]:
    query = "When does the ferry sail again?"
    lines = [*SENTENCES, *ODD_TEXT[2:], " ".join([ARTICLE] * 3)]
    theirs = c.oracle("rerank", RERANKER, query, lines)
    ours = c.each_line("rerank", RERANKER, lines, "--query", query)
    error = max(abs(each["score"] - theirs[each["index"]]) for each in ours)
    yield error <= SCORE_ERROR, f"{RERANKER}: {len(lines)} scores within {error:.1e}"
    order = sorted(range(len(lines)), key=lambda index: -theirs[index])
    yield [each["index"] for each in ours] == order, f"{RERANKER}: the order is the oracle's"


def classifiers(c: Comparison) -> Iterator[Check]:
    hypotheses = ["This is about travel.", "The road was open.", "Prices went up."]
    pairs = [f"{a}\t{b}" for a in SENTENCES[:3] for b in hypotheses]
    texts = [*SENTENCES, *ODD_TEXT[:8], " ".join([ARTICLE] * 3)]
    for model, lines, flags in [(SENTIMENT, texts, []), (ENTAILMENT, pairs, ["--pairs"])]:
        ours = c.each_line("classify", model, lines, *flags)
        both = list(zip(ours, c.oracle("classify", model, lines), strict=True))
        error = max(abs(a["scores"][label] - b[label]) for a, b in both for label in b)
        same = sum(a["label"] == max(b, key=b.get) for a, b in both)
        found = f"the same label on {same} of {len(lines)}, and scores within {error:.1e}"
        yield error <= SCORE_ERROR and same == len(lines), f"{model}: {found}"


def weights(c: Comparison) -> Iterator[Check]:
    sources, targets = c.news("en", 200), c.news("de", 200)
    options = {"num_beams": 1, "max_new_tokens": 100}
    texts = c.oracle("generate", T5, [PREFIX + line for line in sources], options)
    theirs = c.oracle("bleu", texts, targets)

    def evaluate(kind: str) -> tuple[float, int]:
        flags = ["--prefix", PREFIX, "--beam", "1", "--max-length", "100", "--weights", kind]
        answer, _ = c.run("evaluate", "--model", T5, *c.test(sources, targets), *flags)
        return answer["bleu"], answer["weight_bytes"]

    full_bleu, full_bytes = evaluate("f32")
    yield abs(full_bleu - theirs) <= 0.1, f"f32: BLEU {full_bleu:.2f}, the oracle's {theirs:.2f}"
    for kind, most in [("f16", 0.55), ("int8", 1 / 3)]:
        bleu, size = evaluate(kind)
        yield abs(bleu - full_bleu) <= 0.3, f"{kind}: BLEU {bleu:.2f} (within 0.3 of f32)"
        share = size / full_bytes
        yield (
            share < most,
            f"{kind}: {share:.3f} of f32's {full_bytes / 1e6:.0f} MB (under {most:.3f})",
        )


def loading_memory(c: Comparison) -> Iterator[Check]:
    """A tiny model's peak measures the driver's memory. A software adapter holds weights too."""
    flags = [*c.test(["w5 w6"], ["w7"]), "--beam", "1", "--max-length", "1"]
    [adapter] = [each for each in c.run("devices")[0] if each["default"]]
    # The first run may fill the driver's shader cache, and compiling takes memory.
    driver = min(c.peak_bytes("evaluate", "--model", SMALL_MODEL, *flags)[1] for _ in range(2))
    for model in (T5, BART):
        size = hub_file(model, "model.safetensors").stat().st_size
        answer, peak = c.peak_bytes("evaluate", "--model", model, *flags)
        held = driver + (answer["weight_bytes"] if adapter["kind"] == "software" else 0)
        ratio = (peak - held) / size
        yield (
            ratio < 1.5,
            (
                f"{model}: peak {peak / 1e6:.0f} MB, the adapter holds {held / 1e6:.0f} MB; "
                f"the rest is {ratio:.2f}x the file (under 1.5x)"
            ),
        )


def input_memory(c: Comparison) -> Iterator[Check]:
    """A tiny model and lines of 1 kB, so that keeping the input would show."""
    line = " ".join(["x" * 100] * 10)
    peaks = []
    for count in (10_000, 100_000):
        flags = ["--beam", "1", "--max-length", "2"]
        answer, peak = c.peak_bytes(
            "translate", "--model", SMALL_MODEL, c.file([line] * count), *flags
        )
        if len(answer) != count:
            raise Failure(f"translate gave {len(answer)} answers to {count} lines")
        peaks.append(peak)
    few, many = peaks
    yield (
        many < 1.1 * few,
        (f"peak {few / 1e6:.0f} MB for 10,000 lines, {many / 1e6:.0f} MB for 100,000 (under 1.1x)"),
    )


def step_time(c: Comparison) -> Iterator[Check]:
    """The mean of the 38 steps around each position, as the difference of two whole runs."""
    model, lines = c.endless(T5), [PREFIX + SENTENCES[1]]
    early, late = (
        (c.seconds(model, lines, 1, position + 19) - c.seconds(model, lines, 1, position - 19)) / 38
        for position in (20, 200)
    )
    if not 0 < early / 2 < late:
        raise Failure(f"steps of {early:.5f} and {late:.5f} s: an early stop, or a busy machine")
    yield (
        late < 1.3 * early,
        (
            f"a step takes {early * 1e3:.2f} ms at position 20 and {late * 1e3:.2f} ms at 200: "
            f"{late / early:.2f}x (under 1.3x)"
        ),
    )


def gpu_speed(c: Comparison) -> Iterator[Check]:
    """Both write 32 tokens a line. A run of one token times our loading, to take it off."""
    oracle = importlib.import_module("transformers_oracle")
    model, lines = c.endless(FLAN_BASE), [PREFIX + line for line in c.news("en", 1000)]
    options = {"num_beams": 4, "max_new_tokens": 32}
    loading = c.seconds(model, lines[:1], 4, 1)
    ours = c.seconds(model, lines, 4, 32) - loading
    theirs = min(oracle.seconds_on_gpu(model, lines, options, batch) for batch in (32, 128))
    our_latency = c.seconds(model, lines[:1], 4, 32) - loading
    their_latency = oracle.seconds_on_gpu(model, lines[:1], options, 1)
    count = 32 * len(lines)
    yield (
        theirs >= 4 * ours,
        (
            f"{FLAN_BASE}: {count / ours:.0f} tokens/s against {count / theirs:.0f}: "
            f"{theirs / ours:.2f}x (at least 4x); one sentence takes {our_latency * 1e3:.0f} ms "
            f"against {their_latency * 1e3:.0f} ms"
        ),
    )


ROWS: dict[str, Callable[[Comparison], Iterator[Check]]] = {
    row.__name__.replace("_", "-"): row
    for row in [
        *[embedders, reranker, classifiers],
        *[bert, scores, flan_t5_small, bart_base, distilgpt2, t5_small],
        *[bart_large_cnn, weights, loading_memory, input_memory, step_time, gpu_speed],
    ]
}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)} (default: all but gpu-speed)"
    )
    parser.add_argument("--data", type=Path, required=True, help="holds newstest2014.en and .de")
    parser.add_argument("--wgformer", type=Path, default=ROOT / "target/release/wgformer")
    parser.add_argument("--cache", type=Path, default=ROOT / "target/oracle", help="a folder")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no row {', '.join(sorted(unknown))}; choose from {', '.join(ROWS)}")
    for path in (arguments.wgformer, *(arguments.data / f"newstest2014.{x}" for x in ("en", "de"))):
        if not path.is_file():
            parser.error(f"{path} is not a file")
    arguments.cache.mkdir(parents=True, exist_ok=True)

    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        binary = arguments.wgformer.resolve()
        comparison = Comparison(binary, arguments.data, arguments.cache, Path(scratch))
        for name in arguments.rows or [name for name in ROWS if name != "gpu-speed"]:
            try:
                for passed, message in ROWS[name](comparison):
                    print(f"{'ok  ' if passed else 'FAIL'} {name}: {message}", flush=True)
                    failed |= not passed
            except Failure as failure:
                print(f"FAIL {name}: {failure}", flush=True)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
