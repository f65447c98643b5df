"""Measures `wgformer serve` on the loopback address. Too long for CI.

    python scripts/measure_server.py --sentences test2016.en --recording jfk.flac [ROW ...]

Prints one line for each check, and fails if any misses its target. It needs Linux, and the row
`clients` needs libretranslatepy and openai.
"""

import argparse
import http.client
import json
import random
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
TRANSLATOR = "google-t5/t5-small"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
WHISPER = "openai/whisper-tiny"
SMALL_MODEL = str(ROOT / "tests/fixtures/transformers/marian")
CLIENTS = 16
SOAK_REQUESTS = 10_000

# Whether the target is met, and what was found.
Check = tuple[bool, str]


@dataclass(frozen=True)
class Server:
    port: int
    process: int

    def post(self, body: bytes) -> tuple[int, Any]:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST", "/translate", body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, json.load(response)

    def translate(self, text: str) -> str:
        return str(self.post(query(text))[1]["translatedText"])

    def begin(self, body: bytes) -> socket.socket:
        """Sends a request's head."""
        stream = socket.create_connection(("127.0.0.1", self.port))
        head = f"POST /translate HTTP/1.1\r\nConnection: close\r\nContent-Length: {len(body)}"
        stream.sendall(f"{head}\r\n\r\n".encode())
        return stream

    def mebibytes(self) -> float:
        status = Path(f"/proc/{self.process}/status").read_text()
        return int(re.findall(r"RssAnon:\s+(\d+)", status)[0]) / 1024


def query(text: str | list[str], **fields: str) -> bytes:
    return json.dumps({"q": text, "source": "en", "target": "de", **fields}).encode()


@dataclass(frozen=True)
class Setup:
    wgformer: Path
    sentences: list[str]
    recording: Path | None

    def run(self, *arguments: str | Path, lines: list[str]) -> list[Any]:
        command = [self.wgformer, *arguments, "--json"]
        with tempfile.TemporaryFile("w+", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)
            file.seek(0)
            output = subprocess.check_output(command, stdin=file, stderr=subprocess.DEVNULL)
        return list(json.loads(output))

    def translate(self, model: str, lines: list[str], *flags: str) -> list[str]:
        records = self.run("translate", "--model", model, *flags, lines=lines)
        return [record["text"] for record in records]

    @contextmanager
    def serve(self, *models: str) -> Iterator[Server]:
        flags = [word for model in models for word in ["--model", model]]
        command = [str(self.wgformer), "serve", "--port", "0", *flags]
        with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as process:
            assert process.stderr
            try:
                line = next(line for line in process.stderr if line.startswith("listening"))
                yield Server(int(line.rsplit(":", 1)[1]), process.pid)
            finally:
                process.terminate()
            messages = process.stderr.read()
        if process.returncode != 0 or "panic" in messages:
            sys.exit(f"the server ended with {process.returncode}: {messages}")


def clients(setup: Setup) -> Iterator[Check]:
    import libretranslatepy
    import openai

    lines = setup.sentences[:4]
    recording = setup.recording or sys.exit("this row needs --recording")
    with setup.serve(TRANSLATOR, EMBEDDER, WHISPER) as server:
        url = f"http://127.0.0.1:{server.port}"
        libre = libretranslatepy.LibreTranslateAPI(url)
        texts = [libre.translate(line, "en", "de") for line in lines]
        codes = [language["code"] for language in libre.languages()]
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="unused")
        names = [model.id for model in client.models.list()]
        vectors = [
            each.embedding for each in client.embeddings.create(model=EMBEDDER, input=lines).data
        ]
        transcript = client.audio.transcriptions.create(model="whisper-1", file=recording)
    expected = setup.translate(TRANSLATOR, lines, "--target-lang", "de")
    yield texts == expected and "de" in codes, f"libretranslatepy: {texts[0]} {codes}"
    yield names == [TRANSLATOR, EMBEDDER, WHISPER], f"openai, models: {names}"
    pairs = zip(vectors, setup.run("embed", "--model", EMBEDDER, lines=lines), strict=True)
    error = max(abs(a - b) for ours, theirs in pairs for a, b in zip(ours, theirs, strict=True))
    yield error < 1e-6, f"openai, embeddings: within {error:.0e}"
    [record] = setup.run("transcribe", "--model", WHISPER, recording, lines=[])
    yield transcript.text == record["text"], f"openai, transcription: {transcript.text}"


def rate(setup: Setup) -> Iterator[Check]:
    lines = setup.sentences[: 12 * CLIENTS]

    def timed(work: Callable[[], list[str]]) -> tuple[list[str], float]:
        started = time.monotonic()
        return work(), time.monotonic() - started

    def command(lines: list[str]) -> list[str]:
        return setup.translate(TRANSLATOR, lines, "--target-lang", "de", "--split-sentences")

    command(lines[:1])
    # The server has loaded its model before the clock starts, so the command's loading is left out.
    _, loading = timed(lambda: command([]))
    expected, seconds = timed(lambda: command(lines))
    with setup.serve(TRANSLATOR) as server, ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(server.translate, lines[:CLIENTS]))
        alone, alone_seconds = timed(lambda: [server.translate(line) for line in lines[::12]])
        together, together_seconds = timed(lambda: list(pool.map(server.translate, lines)))
    one, many = len(alone) / alone_seconds, len(lines) / together_seconds
    whole = len(lines) / (seconds - loading)
    same = sum(a == b for a, b in zip(together, expected, strict=True))
    yield same == len(lines), f"{same} of {len(lines)} texts are the command's"
    yield many >= 3 * one, f"{many:.2f} lines/s, {many / one:.1f}x one client's {one:.2f}"
    yield many >= 0.8 * whole, f"{100 * many / whole:.0f}% of the command's {whole:.2f} lines/s"


def soak(setup: Setup) -> Iterator[Check]:
    seeded = random.Random(0)
    words = [f"w{number}" for number in range(5, 45)]
    lines = [" ".join(seeded.choices(words, k=seeded.randint(1, 6))) for _ in range(200)]
    expected = setup.translate(SMALL_MODEL, lines)
    tagged = [f"<b>{line}</b> %s" for line in lines]
    expected_html = setup.translate(SMALL_MODEL, tagged, "--keep-markup")
    weights = {"plain": 75, "html": 5, "malformed": 8, "oversized": 2, "slow": 4, "abandoned": 6}
    kinds = seeded.choices(list(weights), list(weights.values()), k=SOAK_REQUESTS)

    def is_answered_well(server: Server, number: int) -> bool:
        index = number % len(lines)
        body, right = query(lines[index]), {"translatedText": expected[index]}
        match kinds[number]:
            case "plain":
                return server.post(body) == (200, right)
            case "html":
                answer = server.post(query(tagged[index], format="html"))
                return answer == (200, {"translatedText": expected_html[index]})
            case "malformed":
                return server.post(body[: number % len(body)] + b"\xff")[0] == 400
            case "oversized":
                return server.post(query("w5 " * (40_000 if number % 2 else 800_000)))[0] == 413
            case "slow":
                with server.begin(body) as stream:
                    for start in range(0, len(body), 10):
                        time.sleep(0.03)
                        stream.sendall(body[start : start + 10])
                    return bool(json.loads(stream.makefile("rb").readlines()[-1]) == right)
        body = query(lines[:20])
        with server.begin(body) as stream:
            stream.sendall(body[: len(body) // (1 + number % 2)])
            time.sleep(0.01)
        return True

    wrong: Counter[str] = Counter()
    memory = []
    with setup.serve(SMALL_MODEL) as server, ThreadPoolExecutor(CLIENTS) as pool:
        results = pool.map(lambda number: is_answered_well(server, number), range(SOAK_REQUESTS))
        for number, is_right in enumerate(results, 1):
            wrong[kinds[number - 1]] += not is_right
            if number % 1_000 == 0:
                memory.append(round(server.mebibytes()))
    yield (
        not wrong.total(),
        f"{wrong.total()} wrong answers {dict(+wrong)} of {dict(Counter(kinds))}",
    )
    yield memory[-1] <= 1.1 * max(memory[:5]), f"MiB after each 1,000 requests: {memory}"


ROWS: dict[str, Callable[[Setup], Iterator[Check]]] = {
    row.__name__: row for row in [clients, rate, soak]
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}")
    parser.add_argument("--sentences", type=Path, required=True, help="English, one on each line")
    parser.add_argument("--recording", type=Path, help="speech, for `clients`")
    parser.add_argument("--wgformer", type=Path, default=ROOT / "target/release/wgformer")
    arguments = parser.parse_args()
    if not set(arguments.rows) <= set(ROWS):
        parser.error(f"choose from: {' '.join(ROWS)}")
    sentences = arguments.sentences.read_text(encoding="utf-8").splitlines()
    setup = Setup(arguments.wgformer.resolve(), sentences, arguments.recording)
    misses = 0
    for row in arguments.rows or ROWS:
        for is_met, found in ROWS[row](setup):
            print(f"{'ok' if is_met else 'MISS':4} {row} {found}", flush=True)
            misses += not is_met
    sys.exit(misses > 0)


if __name__ == "__main__":
    main()
