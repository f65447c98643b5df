"""Runs wgformer and its peers one after another, and prints them side by side."""

import argparse
import json
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HERE = Path(__file__).resolve().parent
# As in `wgformer bench --model`.
SENTENCE_TOKENS = 16
DECODED_SENTENCES = 64
UNITS = {"tokens_per_second": "tokens/s", "gflops": "GFLOP/s", "gbps": "GB/s"}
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


@dataclass
class Table:
    """Results that did the same work. `rate` names the field that they are compared by."""

    title: str
    rate: str
    ours: list[Json]
    peers: list[Json]

    def ratios(self, row: Json) -> dict[str, float]:
        """How many times as fast as each peer one of our rows is."""
        return {peer["name"]: row[self.rate] / peer[self.rate] for peer in self.peers}

    def to_json(self) -> Json:
        ours = [row | {"ratios": self.ratios(row)} for row in self.ours]
        return {"title": self.title, "rate": self.rate, "ours": ours, "peers": self.peers}

    def __str__(self) -> str:
        def cells(row: Json) -> list[str]:
            return [row["name"], f"{row['milliseconds']:,.3f}", f"{row[self.rate]:,.1f}"]

        lines = [["", "ms", UNITS[self.rate], *(f"vs {peer['name']}" for peer in self.peers)]]
        for row in sorted(self.ours, key=lambda row: -row[self.rate]):
            lines.append(cells(row) + [f"{ratio:.2f}x" for ratio in self.ratios(row).values()])
        lines += [cells(peer) + [""] * len(self.peers) for peer in self.peers]
        first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        text = [
            "  ".join([name.ljust(first), *map(str.rjust, rest, widths)]).rstrip()
            for name, *rest in lines
        ]
        devices = {
            f"{peer['peer']} ran on {peer['device']}" for peer in self.peers if "peer" in peer
        }
        return "\n".join([self.title, *text, *sorted(devices), ""])


@dataclass
class Comparison:
    options: argparse.Namespace
    adapters: list[Json] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def run(self, *command: object) -> Any:  # noqa: ANN401
        """What a command printed, as JSON. A failure is noted and gives None: the rest goes on."""
        words = [str(word) for word in command]
        print("Running", *words, file=sys.stderr, flush=True)
        try:
            limit = self.options.timeout
            done = subprocess.run(words, stdout=subprocess.PIPE, check=True, timeout=limit)
            return json.loads(done.stdout)
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            # subprocess names the command in its own errors.
            named = isinstance(error, subprocess.SubprocessError)
            self.failures.append(str(error) if named else f"Command '{words}': {error}")
            print(self.failures[-1], file=sys.stderr)
            return None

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

    def add(self, table: Table) -> None:
        if table.ours or table.peers:
            print(table, flush=True)
            self.tables.append(table)
            self.save()

    def save(self) -> None:
        """After each table, so that a run that is cut short keeps what it measured."""
        if out := self.options.out:
            tables = [table.to_json() for table in self.tables]
            report = {
                "adapters": self.adapters,
                "device": self.options.device,
                "tables": tables,
                "failures": self.failures,
            }
            partial = out.with_name(out.name + ".partial")
            partial.write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")
            partial.replace(out)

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
    add("--device", metavar="INDEX|NAME", help="wgformer's adapter; peers take their default")
    add("--out", type=Path, metavar="FILE", help="also write the results here, as JSON")
    add("--timeout", type=float, metavar="SECONDS", help="the limit on each program's run")
    add("--wgformer", default=HERE.parent.parent / "target/release/wgformer", metavar="FILE")
    add("--burn", default=HERE / "burn/target/release/burn-peer", metavar="FILE")
    add("--python", default=sys.executable, metavar="FILE", help="a Python that has PyTorch")
    options = parser.parse_args()
    if not (options.matmul or options.memory or options.model):
        parser.error("name something to compare, with --matmul, --memory or --model")
    if options.batch_tokens <= 0 or options.batch_tokens % SENTENCE_TOKENS:
        parser.error(f"--batch-tokens must be a positive multiple of {SENTENCE_TOKENS}")
    if options.out and (options.out.is_dir() or not options.out.parent.is_dir()):
        parser.error(f"--out is {options.out}, but must be a file in a folder that exists")
    return options


def main() -> None:
    options = parse_options()
    comparison = Comparison(options)
    comparison.adapters = comparison.run(options.wgformer, "devices", "--json")
    if comparison.failures:
        sys.exit("error: wgformer did not run. Build it, or name it with --wgformer.")
    for shape in options.matmul:
        comparison.matmul(shape)
    if options.memory:
        comparison.memory(options.memory)
    for preset in options.model:
        for precision in options.precision:
            comparison.model(preset, precision)
    comparison.save()
    if comparison.failures:
        sys.exit("\n  ".join(["error: these runs failed:", *comparison.failures]))


if __name__ == "__main__":
    main()
