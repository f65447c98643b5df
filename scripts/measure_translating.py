"""Measures markup, glossaries and PO files with t5-small, English to German. Too long for CI.

    python scripts/measure_translating.py --tagged en-de.tsv --sentences test2016.en --po django.po

Each argument runs one measurement. Prints one line for each check, and fails if any misses its
target. It needs sacrebleu, and gettext for --po.
"""

import argparse
import html
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import sacrebleu

ROOT = Path(__file__).resolve().parents[1]
MODEL = ["--model", "google-t5/t5-small", "--target-lang", "de"]
# Rare German words for common things in Multi30k's captions.
GLOSSARY = {
    "dog": "Wauwau",
    "boy": "Knabe",
    "girl": "Maid",
    "hat": "Kopfbedeckung",
    "bicycle": "Drahtesel",
    "bike": "Velo",
    "guitar": "Klampfe",
    "beach": "Gestade",
    "car": "Kraftwagen",
    "sidewalk": "Trottoir",
    "jacket": "Joppe",
    "horse": "Gaul",
    "crowd": "Getümmel",
    "building": "Gemäuer",
    "grass": "Rasenteppich",
    "ball": "Pille",
    "table": "Tafel",
    "sunglasses": "Blendschutzbrille",
    "soccer player": "Balltreter",
    "little girl": "Dirndl",
}

# Whether the target is met, and what was found.
Check = tuple[bool, str]


@dataclass(frozen=True)
class Command:
    wgformer: Path
    folder: Path

    def translate(self, *arguments: str | Path) -> str:
        command = [self.wgformer, "translate", *MODEL, *arguments]
        result = subprocess.run(command, capture_output=True, encoding="utf-8")
        if result.returncode != 0:
            sys.exit(result.stderr)
        return result.stdout

    def records(self, lines: list[str], *flags: str | Path) -> tuple[list[dict[str, Any]], float]:
        """Each line's record, and the seconds that the command took."""
        path = self.folder / "lines.txt"
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        started = time.monotonic()
        return json.loads(self.translate(path, "--json", *flags)), time.monotonic() - started

    def texts(self, lines: list[str], *flags: str) -> list[str]:
        return [record["text"] for record in self.records(lines, *flags)[0]]


def chrf(outputs: list[str], references: list[str]) -> float:
    return float(sacrebleu.corpus_chrf(outputs, [references]).score)


def without_tags(text: str) -> str:
    return html.unescape(re.sub("<[^>]*>", "", text))


def markup_of(text: str) -> list[str]:
    return sorted(re.findall(r"<[^>]*>|&\w+;", text))


def is_well_formed(text: str) -> bool:
    try:
        ElementTree.fromstring(f"<root>{text}</root>")
    except ElementTree.ParseError:
        return False
    return True


def elements(text: str) -> list[tuple[str, int, int]]:
    """Each element's name, and its start and end in the text without tags, by name and start."""
    found = []
    starts: list[int] = []
    for tag in re.finditer(r"<(/?)([^>]*[^/>])>", text):
        position = len(without_tags(text[: tag.start()]))
        if tag[1]:
            found.append((tag[2], starts.pop(), position))
        else:
            starts.append(position)
    return sorted(found)


def contents(text: str) -> list[str]:
    return [without_tags(text)[start:end] for _, start, end in elements(text)]


def contents_by_position(source: str, output: str) -> list[str]:
    """The words of `output` that lie as far into it as each element does into the source."""
    words, plain = output.split(), without_tags(source)
    scale = len(words) / len(plain.split())
    found = []
    for _, start, end in elements(source):
        first, last = (round(scale * len(plain[:at].split())) for at in (start, end))
        found.append(" ".join(words[first : max(last, first + 1)]))
    return found


def markup(command: Command, path: Path) -> Iterator[Check]:
    rows = [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()]
    sources, references = ([row[side] for row in rows] for side in (0, 1))
    outputs = command.texts(sources, "--keep-markup")
    plain = command.texts([without_tags(source) for source in sources])

    pairs = zip(sources, outputs, strict=True)
    intact = sum(is_well_formed(b) and markup_of(a) == markup_of(b) for a, b in pairs)
    yield intact == len(rows), f"{intact} of {len(rows)} are well formed, with the source's markup"

    bare_references = [without_tags(text) for text in references]
    kept = chrf([without_tags(text) for text in outputs], bare_references)
    removed = chrf(plain, bare_references)
    yield abs(kept - removed) <= 1.5, f"chrF {kept:.2f}, and {removed:.2f} with the tags removed"

    ours, positional, wanted = [], [], []
    for source, reference, output, bare in zip(sources, references, outputs, plain, strict=True):
        if markup_of(source) == markup_of(reference):
            ours += contents(output)
            positional += contents_by_position(source, bare)
            wanted += contents(reference)
    aligned, baseline = chrf(ours, wanted), chrf(positional, wanted)
    found = (
        f"the contents of {len(wanted)} elements: chrF {aligned:.1f}, by position {baseline:.1f}"
    )
    yield aligned >= baseline + 12, found


def glossary(command: Command, path: Path) -> Iterator[Check]:
    lines = path.read_text(encoding="utf-8").splitlines()
    terms = command.folder / "terms.tsv"
    terms.write_text("".join(f"{a}\t{b}\n" for a, b in GLOSSARY.items()), encoding="utf-8")
    command.texts(["A <b>dog</b> runs."], "--keep-markup")
    before, plain_seconds = command.records(lines)
    after, seconds = command.records(lines, "--glossary", terms)

    # This counts in the text, and does not rely on `used`.
    wanted = [(each, term["target"]) for each in after for term in each.get("terms", [])]
    used = sum(target in each["text"] for each, target in wanted)
    yield used >= 0.99 * len(wanted), f"{used} of {len(wanted)} terms were used"
    pairs = zip(before, after, strict=True)
    same = [a["text"] == b["text"] for a, b in pairs if "terms" not in b]
    yield all(same), f"{sum(same)} of the {len(same)} lines with no term are unchanged"
    ratio = seconds / plain_seconds
    yield ratio <= 1.5, f"{seconds:.0f} s against {plain_seconds:.0f} s, or {ratio:.2f}x"


def catalogue(command: Command, path: Path) -> Iterator[Check]:
    empty, filled, clean = (command.folder / f"{name}.po" for name in ["empty", "filled", "clean"])
    emptying = ["msgfilter", "--keep-header", "-i", str(path), "-o", str(empty), "sed", "-e", "d"]
    subprocess.run(emptying, check=True)
    command.translate(empty, "--out", filled, "--overwrite")
    subprocess.run(["msgattrib", "--clear-fuzzy", filled, "-o", clean], check=True)
    for result in [filled, clean]:
        checking = [
            "msgfmt",
            "-c",
            "--statistics",
            "-o",
            str(command.folder / "out.mo"),
            str(result),
        ]
        checked = subprocess.run(checking, capture_output=True, encoding="utf-8")
        is_met = checked.returncode == 0 and "untranslated" not in checked.stderr
        yield is_met, f"{path}, {result.stem}: {checked.stderr.strip()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tagged", type=Path, help="pairs with inline tags, as TSV")
    parser.add_argument("--sentences", type=Path, help="English image captions, one on each line")
    parser.add_argument("--po", type=Path, nargs="+", default=[], help="German catalogues")
    parser.add_argument("--wgformer", type=Path, default=ROOT / "target/release/wgformer")
    arguments = parser.parse_args()
    runs = [(markup, arguments.tagged), (glossary, arguments.sentences)]
    runs += [(catalogue, path) for path in arguments.po]
    misses = 0
    with tempfile.TemporaryDirectory() as folder:
        command = Command(arguments.wgformer.resolve(), Path(folder))
        for measure, path in runs:
            for is_met, found in measure(command, path) if path else []:
                print(f"{'ok' if is_met else 'MISS':4} {measure.__name__} {found}", flush=True)
                misses += not is_met
    sys.exit(misses > 0)


if __name__ == "__main__":
    main()
