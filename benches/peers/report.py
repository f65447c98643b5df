"""Runs the programs of a comparison, and prints and saves their results as tables."""

import argparse
import json
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HERE = Path(__file__).resolve().parent
UNITS = {
    "tokens_per_second": "tokens/s",
    "lines_per_second": "lines/s",
    "gflops": "GFLOP/s",
    "gbps": "GB/s",
}


@dataclass
class Table:
    """Results that did the same work. `rate` names the field that they are compared by."""

    title: str
    rate: str
    ours: list[Json]
    peers: list[Json]
    notes: list[str] = field(default_factory=list)

    def ratios(self, row: Json) -> dict[str, float]:
        """How many times as fast as each peer one of our rows is."""
        return {peer["name"]: row[self.rate] / peer[self.rate] for peer in self.peers}

    def to_json(self) -> Json:
        ours = [row | {"ratios": self.ratios(row)} for row in self.ours]
        return {
            "title": self.title,
            "rate": self.rate,
            "ours": ours,
            "peers": self.peers,
            "notes": self.notes,
        }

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
        return "\n".join([self.title, *text, *sorted(devices), *self.notes, ""])


@dataclass
class Report:
    """`options` has the arguments of `add_report_arguments`."""

    options: argparse.Namespace
    adapters: list[Json] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def start(self) -> None:
        self.adapters = self.run(self.options.wgformer, "devices", "--json")
        if self.failures:
            sys.exit("error: wgformer did not run. Build it, or name it with --wgformer.")

    def finish(self) -> None:
        self.save()
        if self.failures:
            sys.exit("\n  ".join(["error: these runs failed:", *self.failures]))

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


def add_report_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--device", metavar="INDEX|NAME", help="wgformer's adapter; peers take their default")
    add("--out", type=output_file, metavar="FILE", help="also write the results here, as JSON")
    add("--timeout", type=float, metavar="SECONDS", help="the limit on each program's run")
    add("--wgformer", default=HERE.parent.parent / "target/release/wgformer", metavar="FILE")
    add("--python", default=sys.executable, metavar="FILE", help="a Python that has the peers")


def output_file(text: str) -> Path:
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{path} must be a file in a folder that exists")
    return path
