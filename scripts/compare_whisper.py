"""Compares `wgformer transcribe` with transformers on real checkpoints. Too long for CI.

    python scripts/compare_whisper.py --recording jfk.flac [ROW ...]

Prints one line for each check, and fails if any misses its target. It needs Linux, ffmpeg and
espeak-ng, which reads compare_whisper.txt aloud for three minutes. Only the row `oracle` needs
torch and transformers.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
MODELS = ["openai/whisper-tiny", "openai/whisper-base"]
RATE = 16_000
WINDOW_SECONDS = 30
TIME_TOLERANCE = 0.1
GERMAN = "Guten Morgen. Das Wetter ist heute sehr schön, und wir gehen in den Garten."
ENCODINGS = {
    "mp3": ["-b:a", "128k"],
    "ogg": ["-c:a", "libvorbis"],
    "m4a": ["-c:a", "aac"],
    "wav": ["-ar", "48000", "-ac", "6"],
}
NOISES = {
    "digital silence": "anullsrc=r=16000:cl=mono:d=40",
    "faint hiss": "anoisesrc=r=16000:a=0.002:d=10:seed=1",
    "hiss": "anoisesrc=r=16000:a=0.02:d=30:seed=1",
    "rumble": "anoisesrc=r=16000:a=0.1:d=3:seed=1:c=brown",
    "mains hum": "sine=f=50:r=16000:d=10",
}

Json = dict[str, Any]
# Whether the target is met, and what was found.
Check = tuple[bool, str]


@dataclass(frozen=True)
class Run:
    transcripts: list[Json]
    seconds: float
    cpu_seconds: float
    peak_mebibytes: float


@dataclass(frozen=True)
class Setup:
    wgformer: Path
    recording: Path | None
    folder: Path

    def ffmpeg(self, name: str, *arguments: str | Path) -> Path:
        path = self.folder / name
        if not path.exists():
            subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *arguments, path], check=True)
        return path

    def at_16_khz(self, source: Path) -> Path:
        options = ["-ar", str(RATE), "-ac", "1", "-c:a", "pcm_f32le"]
        return self.ffmpeg(f"{source.stem}-16k.wav", "-i", source, *options)

    def espeak(self, name: str, *arguments: str | Path) -> Path:
        path = self.folder / f"{name}.wav"
        subprocess.run(["espeak-ng", "-s", "138", "-w", path, *arguments], check=True)
        return self.at_16_khz(path)

    def long_speech(self) -> Path:
        return self.espeak("espeak", "-f", Path(__file__).with_suffix(".txt"))

    def real_speech(self) -> Path:
        return self.recording or sys.exit("this row needs --recording")

    def transcribe(self, model: str, *arguments: str | Path) -> Run:
        command = [self.wgformer, "transcribe", "--json", "--model", model, *arguments]
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
            started = time.monotonic()
            process = subprocess.Popen(command, stdout=output, stderr=messages)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.monotonic() - started
            output.seek(0)
            messages.seek(0)
            if status != 0:
                sys.exit(messages.read())
            cpu_seconds = usage.ru_utime + usage.ru_stime
            return Run(json.load(output), seconds, cpu_seconds, usage.ru_maxrss / 1024)

    def warm_up(self, model: str) -> None:
        """Downloads the model, and fills the caches of the self-check and of the driver."""
        self.transcribe(model, self.espeak("hello", "Good morning."))


def segments_of_transformers(name: str, path: Path, options: Json) -> list[Json]:
    import numpy
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    decode = ["ffmpeg", "-v", "error", "-i", str(path), "-f", "f32le", "-"]
    samples = numpy.frombuffer(subprocess.check_output(decode), numpy.float32).copy()
    processor = transformers.WhisperProcessor.from_pretrained(name)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    padding = "longest" if len(samples) > WINDOW_SECONDS * RATE else "max_length"
    features = processor(
        samples, sampling_rate=RATE, truncation=False, padding=padding, return_tensors="pt"
    ).input_features
    output = model.generate(features, return_timestamps=True, return_segments=True, **options)
    segments = []
    for each in output["segments"][0]:
        text = processor.decode(each["tokens"], skip_special_tokens=True).strip()
        if text:
            segments.append(
                {"start": float(each["start"]), "end": float(each["end"]), "text": text}
            )
    return segments


def oracle(setup: Setup, model: str) -> Iterator[Check]:
    real = setup.at_16_khz(setup.real_speech())
    german = setup.espeak("german", "-v", "de", GERMAN)
    cases: list[tuple[Path, list[str], Json]] = [
        (real, [], {}),
        (real, ["--beam", "4"], {"num_beams": 4}),
        (german, [], {}),
        (
            german,
            ["--task", "translate", "--language", "de"],
            {"task": "translate", "language": "de"},
        ),
        (setup.long_speech(), [], {}),
    ]
    for path, flags, options in cases:
        # A child's peak memory counts its parent's, so this process must never load torch.
        with ProcessPoolExecutor(1) as pool:
            theirs = pool.submit(segments_of_transformers, model, path, options).result()
        [transcript] = setup.transcribe(model, path, *flags).transcripts
        ours = transcript["segments"]
        case = " ".join([path.name, *flags]) + f" ({transcript['duration']:.0f} s)"
        if [each["text"] for each in ours] != [each["text"] for each in theirs]:
            only = [
                [each for each in a if each not in b] for a, b in [(ours, theirs), (theirs, ours)]
            ]
            yield False, f"{case}: only we have {only[0]}, and only transformers has {only[1]}"
            continue
        pairs = zip(ours, theirs, strict=True)
        error = max(abs(a[key] - b[key]) for a, b in pairs for key in ["start", "end"])
        found = f"the same {len(ours)} segments, and times within {error:.2f} s"
        yield error <= TIME_TOLERANCE, f"{case}: {found}"


def formats(setup: Setup, model: str) -> Iterator[Check]:
    original = setup.real_speech()
    copies = [setup.ffmpeg(f"copy.{end}", "-i", original, *how) for end, how in ENCODINGS.items()]
    run = setup.transcribe(model, setup.at_16_khz(original), original, *copies)
    expected, *others = (re.findall(r"\w+", each["text"].lower()) for each in run.transcripts)
    for path, words in zip([original, *copies], others, strict=True):
        found = f"the same {len(words)} words" if words == expected else " ".join(words)
        yield words == expected, f"{path.name}: {found}"


def silence(setup: Setup, model: str) -> Iterator[Check]:
    paths = [setup.ffmpeg(f"{name}.wav", "-f", "lavfi", "-i", how) for name, how in NOISES.items()]
    for name, transcript in zip(NOISES, setup.transcribe(model, *paths).transcripts, strict=True):
        yield not transcript["text"], f"{name}: {transcript['text'] or 'no words'}"


def describe(run: Run) -> str:
    duration = run.transcripts[0]["duration"]
    return (
        f"{duration:.0f} s of speech in {run.seconds:.1f} s ({run.cpu_seconds:.1f} CPU seconds), "
        f"a real-time factor of {run.seconds / duration:.3f}, in {run.peak_mebibytes:.0f} MiB"
    )


def speed(setup: Setup, model: str) -> Iterator[Check]:
    setup.warm_up(model)
    yield True, describe(setup.transcribe(model, setup.long_speech()))


def length(setup: Setup, model: str) -> Iterator[Check]:
    setup.warm_up(model)
    speech = setup.long_speech()
    repeated = setup.ffmpeg("ten-times.wav", "-stream_loop", "9", "-i", speech, "-c", "copy")
    once = setup.transcribe(model, speech)
    yield True, describe(once)
    ten_times = setup.transcribe(model, repeated)
    yield True, describe(ten_times)
    memory = ten_times.peak_mebibytes / once.peak_mebibytes
    cpu_time = ten_times.cpu_seconds / once.cpu_seconds
    yield memory < 1.05 and cpu_time < 11, f"{memory:.2f}x the memory, {cpu_time:.1f}x the CPU time"


ROWS: dict[str, Callable[[Setup, str], Iterator[Check]]] = {
    row.__name__: row for row in [oracle, formats, silence, speed, length]
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}")
    parser.add_argument("--recording", type=Path, help="real speech, for `oracle` and `formats`")
    parser.add_argument("--model", action="append", help=f"by default {' and '.join(MODELS)}")
    parser.add_argument("--wgformer", type=Path, default=ROOT / "target/release/wgformer")
    arguments = parser.parse_args()
    if not set(arguments.rows) <= set(ROWS):
        parser.error(f"choose from: {' '.join(ROWS)}")
    misses = 0
    with tempfile.TemporaryDirectory() as folder:
        setup = Setup(arguments.wgformer.resolve(), arguments.recording, Path(folder))
        for row in arguments.rows or ROWS:
            for model in arguments.model or MODELS:
                for is_met, found in ROWS[row](setup, model):
                    print(f"{'ok' if is_met else 'MISS':4} {row} {model} {found}", flush=True)
                    misses += not is_met
    sys.exit(misses > 0)


if __name__ == "__main__":
    main()
