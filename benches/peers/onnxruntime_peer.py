"""Times embedding or reranking in ONNX Runtime's WebGPU provider, and prints the result as JSON.

README.md describes the job.
"""

import json
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from inference_job import LeftOutError, fastest, main, read_lines, require, time_passes
from wall_clock import Json

WEBGPU = "WebGpuExecutionProvider"
# Parts of the names of the operators that do a Transformer's arithmetic. Others, such as those
# that work out shapes, belong on the CPU.
HEAVY_OPERATORS = ("MatMul", "Gemm", "Attention", "Softmax", "Normalization", "Gelu")
LOG_ERRORS_ONLY = 3
LENGTH_LIMITS = {
    "embedding": ("sentence_bert_config.json", "max_seq_length"),
    "reranking": ("tokenizer_config.json", "model_max_length"),
}


def model_file(model: str, name: str) -> Path:
    """`model` is a folder, or a Hugging Face id."""
    if Path(model).is_dir():
        return Path(model, name)
    return Path(require("huggingface_hub", "huggingface_hub").hf_hub_download(model, name))


def load_tokenizer(job: Json) -> Any:  # noqa: ANN401 (the library has no types here)
    """Cuts a text where sentence-transformers and wgformer do."""
    path = model_file(job["model"], "tokenizer.json")
    tokenizer = require("tokenizers", "tokenizers").Tokenizer.from_file(str(path))
    name, key = LENGTH_LIMITS[job["operation"]]
    settings = model_file(job["model"], name)
    if not settings.is_file():
        raise SystemExit(f"error: {settings} is missing, and should give the length limit")
    tokenizer.no_padding()
    tokenizer.enable_truncation(json.loads(settings.read_bytes())[key])
    return tokenizer


def batches_by_length(rows: list[list[int]], batch_tokens: int) -> list[list[int]]:
    """The indices of each batch's rows, longest first. Padding counts towards `batch_tokens`."""
    order = sorted(range(len(rows)), key=lambda index: -len(rows[index]))
    batches = []
    while order:
        count = max(batch_tokens // len(rows[order[0]]), 1)
        batches.append(order[:count])
        del order[:count]
    return batches


class Encoder:
    def __init__(self, job: Json, profile_folder: str | None = None) -> None:
        onnxruntime = require("onnxruntime", "onnxruntime-webgpu")
        self.numpy = require("numpy", "numpy")
        self.version: str = onnxruntime.__version__
        if WEBGPU not in onnxruntime.get_available_providers():
            raise LeftOutError(
                f"this ONNX Runtime {self.version} has no WebGPU provider; "
                "it needs the Python package onnxruntime-webgpu"
            )
        options = onnxruntime.SessionOptions()
        options.log_severity_level = LOG_ERRORS_ONLY
        if profile_folder:
            options.enable_profiling = True
            options.profile_file_prefix = str(Path(profile_folder, "profile"))
        graph = str(model_file(job["onnx"], "onnx/model.onnx"))
        providers = [(WEBGPU, {"powerPreference": "high-performance"})]
        self.session = onnxruntime.InferenceSession(graph, options, providers=providers)
        # Where the provider fails, at the start or in a run, ONNX Runtime goes on with the CPU.
        if WEBGPU not in self.session.get_providers():
            raise LeftOutError("its WebGPU provider did not start, and it fell back to the CPU")
        self.session.disable_fallback()
        self.input_names = [each.name for each in self.session.get_inputs()]
        self.tokenizer = load_tokenizer(job)
        self.query: str | None = job.get("query")

    def process(self, lines: list[str], batch_tokens: int) -> list[Any]:
        texts = [(self.query, line) if self.query else line for line in lines]
        rows = self.tokenizer.encode_batch(texts)
        results: dict[int, Any] = {}
        for batch in batches_by_length([row.ids for row in rows], batch_tokens):
            outputs = self.process_batch([rows[index] for index in batch])
            results.update(zip(batch, outputs, strict=True))
        return [results[index] for index in range(len(rows))]

    def process_batch(self, rows: list[Any]) -> list[Any]:
        """Each row's logit, or the mean of its last hidden states, scaled to a length of 1."""
        np = self.numpy
        ids, mask, segments = np.zeros((3, len(rows), max(map(len, rows))), np.int64)
        for index, row in enumerate(rows):
            ids[index, : len(row)] = row.ids
            mask[index, : len(row)] = 1
            segments[index, : len(row)] = row.type_ids
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": segments}
        inputs = {name: inputs[name] for name in self.input_names}
        if self.query:
            return list(self.session.run(["logits"], inputs)[0][:, 0])
        [states] = self.session.run(["last_hidden_state"], inputs)
        # [rows, 1, length] x [rows, length, width]
        sums = (mask[:, None].astype(np.float32) @ states)[:, 0]
        return list(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def confirm_placement(job: Json, line: str) -> str:
    """Profiles one line, in a session that is not timed, and says where its nodes ran."""
    with tempfile.TemporaryDirectory() as folder:
        encoder = Encoder(job, folder)
        encoder.process([line], 1)
        events = json.loads(Path(encoder.session.end_profiling()).read_bytes())
    nodes = [event["args"] for event in events if "provider" in event.get("args", {})]
    on_cpu = Counter(node["op_name"] for node in nodes if node["provider"] != WEBGPU)
    on_webgpu = len(nodes) - on_cpu.total()
    listed = ", ".join(f"{count} {name}" for name, count in sorted(on_cpu.items())) or "none"
    placement = f"{on_webgpu} of {len(nodes)} nodes ran on WebGPU; on the CPU: {listed}"
    if not on_webgpu or any(part in name for name in on_cpu for part in HEAVY_OPERATORS):
        raise LeftOutError(f"it did its arithmetic on the CPU ({placement})")
    return placement


def run(job: Json) -> Json:
    lines = read_lines(job)
    placement = confirm_placement(job, lines[0])
    encoder = Encoder(job)
    result = fastest(
        [time_passes(partial(encoder.process, lines, size), size) for size in job["batch_tokens"]]
    )
    return result | {
        "outputs": [output.tolist() for output in result["outputs"]],
        "mode": "webgpu",
        "device": "its WebGPU provider",
        "version": encoder.version,
        "notes": [placement],
    }


if __name__ == "__main__":
    main(run, __doc__)
