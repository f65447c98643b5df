"""Exports a model, and counts the lines on which three programs give the same greedy text.

    python scripts/compare_export.py MODEL_FOLDER SOURCES.txt

The programs are wgformer, transformers and CTranslate2. It fails if fewer than 98 lines in 100
agree. It needs torch, transformers, sentencepiece and ctranslate2.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import ctranslate2
import torch
import transformers

ROOT = Path(__file__).resolve().parents[1]
TARGET = 0.98
BATCH = 20


def run(wgformer: Path, *arguments: object, text: str = "") -> str:
    command = [str(wgformer), *map(str, arguments), "--json"]
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done.stdout


def with_transformers(folder: Path, sources: list[str], max_length: int) -> list[str]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model, report = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        folder, output_loading_info=True
    )
    if any(report.values()):
        sys.exit(f"transformers did not take the weights as they are: {report}")
    texts: list[str] = []
    for start in range(0, len(sources), BATCH):
        rows = tokenizer(sources[start : start + BATCH]).input_ids
        ids = [torch.tensor(row) for row in rows]
        pad = torch.nn.utils.rnn.pad_sequence
        outputs = model.generate(
            pad(ids, batch_first=True, padding_value=model.config.pad_token_id),
            attention_mask=pad([torch.ones_like(row) for row in ids], batch_first=True),
            num_beams=1,
            do_sample=False,
            max_new_tokens=max_length,
        )
        texts += [decode(tokenizer, row) for row in outputs[:, 1:].tolist()]
    return texts


def with_ctranslate2(folder: Path, sources: list[str], max_length: int) -> list[str]:
    converted = str(folder.with_name("ctranslate2"))
    ctranslate2.converters.TransformersConverter(str(folder)).convert(converted)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    spell = tokenizer.convert_ids_to_tokens
    # CTranslate2 does not read generation_config.json, so the rules are passed to it.
    rules = json.loads((folder / "generation_config.json").read_text(encoding="utf-8"))
    forced = rules.get("forced_bos_token_id")
    banned = [spell(ids) for ids in rules.get("bad_words_ids", [])]
    if transformers.AutoConfig.from_pretrained(folder).model_type == "marian":
        banned = [words for words in banned if words != ["<pad>"]]
    results = ctranslate2.Translator(converted).translate_batch(
        [spell(ids) for ids in tokenizer(sources).input_ids],
        target_prefix=None if forced is None else [spell([forced])] * len(sources),
        suppress_sequences=banned,
        no_repeat_ngram_size=rules.get("no_repeat_ngram_size", 0),
        beam_size=1,
        min_decoding_length=max(rules.get("min_length", 0) - 1, 0),
        max_decoding_length=max_length,
    )
    outputs = [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]
    return [decode(tokenizer, ids) for ids in outputs]


def decode(tokenizer: transformers.PreTrainedTokenizerBase, ids: list[int]) -> str:
    return str(tokenizer.decode(ids, skip_special_tokens=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path, help="a folder that `wgformer train` wrote")
    parser.add_argument("sources", type=Path, help="a text file with a source on each line")
    parser.add_argument("--lines", type=int, default=100, help="how many to compare")
    parser.add_argument("--max-length", type=int, default=64, help="the most tokens to generate")
    parser.add_argument("--no-ctranslate2", action="store_true", help="compare only transformers")
    parser.add_argument("--wgformer", type=Path, default=ROOT / "target/release/wgformer")
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    text = arguments.sources.read_text(encoding="utf-8-sig")
    lines = [line for line in text.split("\n") if line.strip()][: arguments.lines]
    if not lines:
        sys.exit(f"{arguments.sources} has no text")
    model, longest = ("--model", arguments.model), arguments.max_length
    greedy = ("--beam", 1, "--max-length", longest)
    ours = json.loads(run(arguments.wgformer, "translate", *model, *greedy, text="\n".join(lines)))
    programs = {"transformers": with_transformers}
    if not arguments.no_ctranslate2:
        programs["CTranslate2"] = with_ctranslate2

    agreed = [True] * len(lines)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary) / "exported"
        summary = json.loads(run(arguments.wgformer, "export", *model, "--out", folder))
        sources = [(summary["prefix"] or "") + line for line in lines]
        distinct = len({output["text"] for output in ours})
        print(f"{arguments.model} as {summary['model_type']}: {distinct} distinct outputs")
        for name, translate in programs.items():
            pairs = list(zip(ours, translate(folder, sources, longest), strict=True))
            wrong = [at for at, (output, theirs) in enumerate(pairs) if output["text"] != theirs]
            print(f"{name}: the same on {len(lines) - len(wrong)} of {len(lines)} lines")
            for at in wrong[:3]:
                print(f"    {lines[at]!r}: {pairs[at][1]!r}, not {ours[at]['text']!r}")
            agreed = [so_far and at not in wrong for at, so_far in enumerate(agreed)]
    print(f"all: the same on {sum(agreed)} of {len(lines)} lines")
    sys.exit(sum(agreed) < TARGET * len(lines))


if __name__ == "__main__":
    main()
