"""Times kernels and steps in wgformer, Burn and PyTorch, and prints them side by side."""

import argparse
import json

from report import HERE, Json, Report, Table, add_report_arguments

# As in `wgformer bench --model`.
SENTENCE_TOKENS = 16
DECODED_SENTENCES = 64
# The modes of each peer that stand beside an operation of ours in a precision.
MODES = {
    ("pytorch", "matmul", "f32"): ["f32", "f16"],
    ("pytorch", "copy", "f32"): ["copy"],
    ("pytorch", "training_step", "f32"): ["eager", "compile"],
    ("pytorch", "training_step", "mixed"): ["autocast"],
    ("pytorch", "decoding", "f32"): ["eager"],
    ("pytorch", "decoding", "mixed"): ["half"],
    ("burn", "matmul", "f32"): ["f32"],
    ("burn", "training_step", "f32"): ["f32"],
}


class Comparison(Report):
    def bench(self, *arguments: object) -> list[Json]:
        device = ["--device", self.options.device] if self.options.device else []
        return self.run(self.options.wgformer, "bench", *arguments, *device, "--json") or []

    def ask_peers(self, job: Json, precision: str = "f32") -> list[Json]:
        """A process for each result, so that one failure costs no other."""
        commands = {
            "pytorch": [self.options.python, HERE / "pytorch_peer.py"],
            "burn": [self.options.burn],
        }
        return [
            result | {"name": f"{peer} {mode}", "peer": peer}
            for peer in self.options.peers
            for mode in MODES.get((peer, job["operation"], precision), [])
            if (result := self.run(*commands[peer], json.dumps(job | {"mode": mode})))
        ]

    def matmul(self, shape: str) -> None:
        ours = named_by_variant(self.bench("matmul", "--shape", shape))
        peers = self.ask_peers({"operation": "matmul", "shape": shape})
        self.add(Table(f"matmul {shape}", "gflops", ours, peers))

    def memory(self, requests: list[str]) -> None:
        copies = sorted(self.bench("peak_bandwidth"), key=lambda row: row["gbps"])
        ceilings = [row | {"name": "wgformer copy"} for row in copies[-1:]]
        ceilings += self.ask_peers({"operation": "copy"})
        for request in requests:
            operation, _, shape = request.partition("=")
            ours = self.bench(operation, *(["--shape", shape] if shape else []))
            groups: dict[str, list[Json]] = {}
            for row in named_by_variant(ours):
                groups.setdefault(f"{row['operation']} {row['shape']}", []).append(row)
            for title, rows in groups.items():
                self.add(Table(title, "gbps", rows, ceilings))

    def model(self, preset: str, precision: str) -> None:
        tokens, vocab_size = self.options.batch_tokens, self.options.vocab_size
        arguments = ["--model", preset, "--precision", precision, "--batch-tokens", tokens]
        rows = self.bench(*arguments, *(["--vocab-size", vocab_size] if vocab_size else []))
        batches = {"training_step": tokens // SENTENCE_TOKENS, "decoding": DECODED_SENTENCES}
        for row in rows:
            if (operation := row["operation"]) in batches:
                shared = ("operation", "architecture", "dropout", "label_smoothing")
                job = {key: row[key] for key in shared if key in row}
                job |= {"sentences": batches[operation], "length": SENTENCE_TOKENS}
                batch = f"{batches[operation]} sentences of {SENTENCE_TOKENS} tokens"
                title = f"{preset} {operation}, {precision}, {batch}"
                ours = [row | {"name": "wgformer"}]
                self.add(Table(title, "tokens_per_second", ours, self.ask_peers(job, precision)))


def named_by_variant(rows: list[Json]) -> list[Json]:
    return [
        row | {"name": f"wgformer {row['variant']}" + (" (chosen)" if row["chosen"] else "")}
        for row in rows
    ]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--peers", nargs="*", choices=["burn", "pytorch"], default=[])
    add("--matmul", nargs="+", default=[], metavar="MxNxK[:nt|:tn]", help="shapes to multiply")
    add("--memory", nargs="+", default=[], metavar="OPERATION[=SHAPE]", help="set beside a copy")
    add("--model", nargs="+", default=[], metavar="PRESET", help="time training and decoding")
    add("--precision", nargs="+", choices=["f32", "mixed"], default=["f32"], help="of --model")
    add("--batch-tokens", type=int, default=1024, metavar="N", help="target tokens in a step")
    add("--vocab-size", type=int, metavar="N", help="in place of the preset's")
    add("--burn", default=HERE / "burn/target/release/burn-peer", metavar="FILE")
    add_report_arguments(parser)
    options = parser.parse_args()
    if not (options.matmul or options.memory or options.model):
        parser.error("name something to compare, with --matmul, --memory or --model")
    if options.batch_tokens <= 0 or options.batch_tokens % SENTENCE_TOKENS:
        parser.error(f"--batch-tokens must be a positive multiple of {SENTENCE_TOKENS}")
    return options


def main() -> None:
    options = parse_options()
    comparison = Comparison(options)
    comparison.start()
    for shape in options.matmul:
        comparison.matmul(shape)
    if options.memory:
        comparison.memory(options.memory)
    for preset in options.model:
        for precision in options.precision:
            comparison.model(preset, precision)
    comparison.finish()


if __name__ == "__main__":
    main()
