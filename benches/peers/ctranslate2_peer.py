"""Times translation in CTranslate2, on CUDA if it can, and prints the result as JSON.

README.md describes the job.
"""

import os
from functools import partial
from pathlib import Path

from inference_job import fastest, main, read_lines, require, time_passes
from wall_clock import Json


def convert(job: Json) -> None:
    """Writes the model in CTranslate2's format, unless an earlier job did."""
    if not Path(job["converted"], "model.bin").is_file():
        require("torch", "torch")
        converters = require("ctranslate2.converters", "ctranslate2")
        converters.TransformersConverter(job["exported"]).convert(job["converted"], force=True)


class Translator:
    def __init__(self, job: Json, device: str, threads: int = 1) -> None:
        transformers = require("transformers", "transformers")
        self.job = job
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(job["exported"])
        self.mode = device
        self.device = "CUDA" if device == "cuda" else f"the bare CPU (threads: {threads})"
        self.translator = require("ctranslate2", "ctranslate2").Translator(
            job["converted"], device, compute_type="float32", intra_threads=threads
        )

    def translate(self, lines: list[str], batch_tokens: int) -> list[str]:
        tokenizer = self.tokenizer
        rows = tokenizer([self.job["prefix"] + line for line in lines]).input_ids
        # It sorts the sources by length before it makes batches.
        results = self.translator.translate_batch(
            [tokenizer.convert_ids_to_tokens(row) for row in rows],
            max_batch_size=batch_tokens,
            batch_type="tokens",
            beam_size=self.job["beam"],
            length_penalty=1,
            max_input_length=0,
            min_decoding_length=0,
            max_decoding_length=self.job["max_length"],
        )
        outputs = [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]
        return list(tokenizer.batch_decode(outputs, skip_special_tokens=True))


def run(job: Json) -> Json:
    ctranslate2 = require("ctranslate2", "ctranslate2")
    transformers = require("transformers", "transformers")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    convert(job)
    lines = read_lines(job)

    translators = []
    notes = []
    if ctranslate2.get_cuda_device_count():
        try:
            on_cuda = Translator(job, "cuda")
            # It loads cuBLAS at its first product, and needs the version that it was built for.
            on_cuda.translate(lines[:1], 1)
            translators.append(on_cuda)
        except (RuntimeError, ValueError) as error:
            notes.append(f"its CUDA row was left out, and this one is the CPU's: {error}")
    if not translators:
        # Its threads spin as they wait, so half as many can be faster where cores are shared.
        cores = os.cpu_count() or 1
        translators = [Translator(job, "cpu", threads) for threads in {cores, max(cores // 2, 1)}]

    results = [
        time_passes(partial(translator.translate, lines, batch_tokens), batch_tokens)
        | {"mode": translator.mode, "device": translator.device}
        for translator in translators
        for batch_tokens in job["batch_tokens"]
    ]
    return fastest(results) | {"version": ctranslate2.__version__, "notes": notes}


if __name__ == "__main__":
    main(run, __doc__)
