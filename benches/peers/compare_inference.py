"""Times embedding and reranking beside ONNX Runtime on WebGPU, translation beside CTranslate2."""

import argparse
import itertools
import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import agreement
from agreement import Agreement
from report import HERE, Json, Report, Table, add_report_arguments

# The most that wgformer reads at a time. With fewer, it waits 10 ms for more.
DEFAULT_LINES = 1024
# Samples that differ by more than this share of their median get a warning.
MAX_SPREAD = 0.25


class Comparison(Report):
    def embedding(self, scratch: Path) -> None:
        options = self.options
        job = self.job("embedding", options.embed, options.embed_lines, scratch)
        job["onnx"] = options.onnx or options.embed
        self.beside_onnx_runtime(job, agreement.of_embeddings)

    def reranking(self, scratch: Path) -> None:
        options = self.options
        job = self.job("reranking", options.rerank, options.embed_lines, scratch)
        job |= {"onnx": options.rerank_onnx or options.rerank, "query": options.query}
        self.beside_onnx_runtime(job, agreement.of_scores)

    def beside_onnx_runtime(self, job: Json, check: Callable[[Any, Any], Agreement]) -> None:
        table = self.compare(job, "onnxruntime", check)
        if table.peers:
            table.notes.append(adapter_note(self.adapters, self.options.device))
        self.add(table)

    def translation(self, beam: int, scratch: Path) -> None:
        options = self.options
        job = self.job("translation", options.translate, options.translate_lines, scratch)
        job |= {"prefix": options.prefix, "beam": beam, "max_length": options.max_length}
        job["exported"] = self.for_transformers(options.translate, scratch / "exported")
        job["converted"] = str(scratch / "ctranslate2")
        table = self.compare(job, "ctranslate2", partial(agreement.of_translations, beam=beam))
        table.title += f", beam {beam}, at most {options.max_length} tokens"
        self.add(table)

    def for_transformers(self, model: str, exported: Path) -> str:
        """`model`, or its export if it is a folder that `wgformer train` wrote."""
        config = Path(model, "config.json")
        if not config.is_file() or b'"format_version"' not in config.read_bytes():
            return model
        if not exported.exists():
            self.run(self.options.wgformer, "export", "--model", model, "--out", exported, "--json")
        return str(exported)

    def job(self, operation: str, model: str, count: int, scratch: Path) -> Json:
        lines = self.options.texts[:count]
        path = scratch / f"{operation}.txt"
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return {
            "operation": operation,
            "model": model,
            "lines": str(path),
            "line_count": len(lines),
            "batch_tokens": self.options.batch_tokens,
        }

    def compare(self, job: Json, peer: str, check: Callable[[Any, Any], Agreement]) -> Table:
        options = self.options
        title = f"{job['operation']}, {job['model']}, f32, {job['line_count']} lines"
        table = Table(title, "lines_per_second", [], [])
        our_job = job | {"wgformer": str(options.wgformer), "device": options.device}
        ours = self.run(options.python, HERE / "wgformer_pipe.py", json.dumps(our_job))
        if not ours:
            return table
        our_outputs = ours.pop("outputs")
        table.ours.append(ours | {"name": "wgformer"})

        theirs = self.run(options.python, HERE / f"{peer}_peer.py", json.dumps(job))
        if not theirs:
            table.notes.append(f"{peer} was left out: its run failed")
            return table
        if reason := theirs.get("left_out"):
            table.notes.append(f"{peer} was left out: {reason}")
            self.failures.append(table.notes[-1])
            return table

        found = check(our_outputs, theirs.pop("outputs"))
        table.notes += [f"{peer}: {note}" for note in [*theirs.pop("notes"), found.description]]
        if not found.is_enough():
            table.notes.append(f"{peer} disagrees with wgformer, so the ratio means nothing")
            self.failures.append(f"{title}: {peer}: {found.description}")
        if len(options.batch_tokens) > 1:
            table.notes.append(
                f"the fastest batches had {ours['batch_tokens']} tokens in wgformer, "
                f"and {theirs['batch_tokens']} in {peer}"
            )
        name = f"{peer} {theirs['mode']}"
        table.peers.append(theirs | {"name": name, "peer": peer, "agreement": found.value})
        table.notes += [
            f"{row['name']}'s samples differ by {row['spread']:.0%}; is the machine idle?"
            for row in [*table.ours, *table.peers]
            if row["spread"] > MAX_SPREAD
        ]
        return table


def adapter_note(adapters: list[Json], device: str | None) -> str:
    """ONNX Runtime does not name its adapter. It asks for the most powerful, as wgformer does."""
    default = adapters[0]
    equals = [
        adapter
        for adapter in adapters
        if (adapter["kind"], adapter["backend"]) == (default["kind"], default["backend"])
    ]
    if device not in (None, "0") and len(adapters) > 1:
        return "the adapters may differ: --device does not move onnxruntime from the most powerful"
    if len(equals) > 1:
        return f"the adapters may differ: there are {len(equals)} of the most powerful kind"
    return f"both ask for the most powerful adapter, which is {default['name']}"


def positive(text: str) -> int:
    if int(text) <= 0:
        raise argparse.ArgumentTypeError(f"{text} must be above 0")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add_count = partial(add, type=positive, metavar="N")
    add("file", type=Path, help="one text a line; blank lines are skipped")
    add("--embed", metavar="MODEL", help="a sentence-transformers folder or Hugging Face id")
    add("--onnx", metavar="MODEL", help="where its onnx/model.onnx is, if elsewhere")
    add_count("--embed-lines", default=DEFAULT_LINES, help="how many to embed or rerank")
    add("--rerank", metavar="MODEL", help="a cross-encoder's folder or Hugging Face id")
    add("--rerank-onnx", metavar="MODEL", help="where its onnx/model.onnx is, if elsewhere")
    add("--query", default="Who is playing outside?", metavar="TEXT", help="to rerank against")
    add("--translate", metavar="MODEL", help="a model folder or Hugging Face id")
    add_count("--translate-lines", default=DEFAULT_LINES, help="how many lines to translate")
    add("--prefix", default="", metavar="TEXT", help="goes before each line to translate")
    add_count("--beam", nargs="+", default=[1, 4], help="a table for each width")
    add_count("--max-length", default=64, help="the most tokens to generate for a line")
    add_count("--batch-tokens", nargs="+", default=[512, 2048], help="each keeps its fastest")
    add_report_arguments(parser)
    options = parser.parse_args()
    if not (options.embed or options.rerank or options.translate):
        parser.error("name something to compare, with --embed, --rerank or --translate")
    try:
        with options.file.open(encoding="utf-8-sig") as file:
            most = max(options.embed_lines, options.translate_lines)
            options.texts = list(itertools.islice(filter(None, map(str.strip, file)), most))
    except (OSError, UnicodeError) as error:
        parser.error(f"cannot read {options.file}: {error}")
    if not options.texts:
        parser.error(f"{options.file} has no text")
    return options


def main() -> None:
    options = parse_options()
    comparison = Comparison(options)
    comparison.start()
    with tempfile.TemporaryDirectory() as scratch:
        if options.embed:
            comparison.embedding(Path(scratch))
        if options.rerank:
            comparison.reranking(Path(scratch))
        if options.translate:
            for beam in options.beam:
                comparison.translation(beam, Path(scratch))
    comparison.finish()


if __name__ == "__main__":
    main()
