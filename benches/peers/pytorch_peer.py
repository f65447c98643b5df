"""Times one job in PyTorch, on CUDA if there is any, and prints the result as JSON.

README.md describes the jobs.
"""

import argparse
import json
import math
from collections.abc import Callable
from typing import Any

import torch
import wall_clock
from pytorch_transformer import Architecture, Transformer
from torch import Tensor
from wall_clock import with_rate

Json = dict[str, Any]

ON_CUDA = torch.cuda.is_available()
DEVICE = "cuda" if ON_CUDA else "cpu"
# CPUs have fast instructions for bfloat16, if for either.
HALF = torch.float16 if ON_CUDA else torch.bfloat16
# torch.compile compiles in the first run, and records its CUDA graphs in the next two.
WARM_UPS = 4
SAMPLES = 5
LEARNING_RATE = 1e-4


def measure(work: Callable[[], object]) -> Json:
    wait = torch.cuda.synchronize if ON_CUDA else None
    return wall_clock.measure(work, WARM_UPS, SAMPLES, wait)


def mode_of(job: Json, *modes: str) -> str:
    mode: str = job.get("mode", modes[0])
    if mode not in modes:
        raise SystemExit(f"error: mode is {mode}, but must be one of {', '.join(modes)}")
    return mode


def matmul(job: Json) -> Json:
    sizes, _, layout = job["shape"].partition(":")
    if layout not in ("", "nn", "nt", "tn"):
        raise SystemExit(f"error: shape is {job['shape']}, but may only end in :nt or :tn")
    m, n, k = map(int, sizes.split("x"))
    dtype = torch.float16 if mode_of(job, "f32", "f16") == "f16" else torch.float32

    def random(*shape: int) -> Tensor:
        return torch.empty(shape, dtype=dtype, device=DEVICE).uniform_(-1, 1)

    a = random(k, m).T if layout == "tn" else random(m, k)
    b = random(n, k).T if layout == "nt" else random(k, n)
    product = random(m, n)
    return with_rate(measure(lambda: torch.mm(a, b, out=product)), "gflops", 2 * m * n * k / 1e9)


def copy(job: Json) -> Json:
    """Counts the bytes read and the bytes written. The default size is far past any cache."""
    source = torch.rand(job.get("bytes", 2**30 if ON_CUDA else 2**28) // 4, device=DEVICE)
    target = torch.empty_like(source)
    return with_rate(measure(lambda: target.copy_(source)), "gbps", 2 * source.nbytes / 1e9)


def random_ids(job: Json, length: int) -> Tensor:
    shape = (job.get("sentences", 64), length)
    return torch.randint(job["architecture"]["vocab_size"], shape, device=DEVICE)


def training_step(job: Json) -> Json:
    mode = mode_of(job, "eager", "compile", "autocast")
    length = job.get("length", 16)
    model = Transformer(Architecture(**job["architecture"]), length, job["dropout"]).to(DEVICE)
    source, target = random_ids(job, length), random_ids(job, length + 1)
    shifted, labels = target[:, :-1].contiguous(), target[:, 1:].flatten()
    smoothing = job["label_smoothing"]
    adam = torch.optim.Adam(model.parameters(), LEARNING_RATE, (0.9, 0.98), 1e-9, fused=True)
    scaler = torch.amp.GradScaler(DEVICE, enabled=mode == "autocast" and ON_CUDA)
    losses: list[Tensor] = []

    def loss_of(source: Tensor, shifted: Tensor, labels: Tensor) -> Tensor:
        logits = model(source, shifted).flatten(0, 1)
        return torch.nn.functional.cross_entropy(logits, labels, label_smoothing=smoothing)

    forward = loss_of
    if mode == "compile":
        # The batch never changes shape, so CUDA graphs can take away the cost of launching.
        forward = torch.compile(loss_of, fullgraph=True, mode="reduce-overhead")

    def step() -> None:
        adam.zero_grad()
        with torch.autocast(DEVICE, HALF, enabled=mode == "autocast"):
            loss = forward(source, shifted, labels)
        scaler.scale(loss).backward()
        scaler.step(adam)
        scaler.update()
        # A copy, because the next replay of a CUDA graph overwrites its outputs.
        losses.append(loss.detach().clone())

    result = with_rate(measure(step), "tokens_per_second", labels.numel())
    first, last = losses[0].item(), losses[-1].item()
    if not math.isfinite(last):
        raise SystemExit(f"error: training broke down: the loss went from {first} to {last}")
    parameters = sum(parameter.numel() for parameter in model.parameters())
    return result | {"parameters": parameters, "first_loss": first, "last_loss": last}


def decoding(job: Json) -> Json:
    """Encodes, generates as many tokens as each source has, and reads them back."""
    # With nothing to train, half-precision weights are faster than autocast.
    dtype = HALF if mode_of(job, "eager", "half") == "half" else torch.float32
    length = job.get("length", 16)
    model = Transformer(Architecture(**job["architecture"]), length).to(DEVICE, dtype).eval()
    source = random_ids(job, length)
    with torch.inference_mode():
        timing = measure(lambda: model.generate(source, length).cpu())
    return with_rate(timing, "tokens_per_second", source.numel())


def main() -> None:
    operations = {run.__name__: run for run in (matmul, copy, training_step, decoding)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=json.loads, metavar="JOB", help="a JSON object")
    job = parser.parse_args().job
    if not isinstance(job, dict) or job.get("operation") not in operations:
        parser.error(f"the job needs an operation, which is one of {', '.join(operations)}")

    torch.manual_seed(0)
    # No TF32: it keeps 10 bits of each operand's mantissa.
    torch.set_float32_matmul_precision("highest")
    about = {
        "device": torch.cuda.get_device_name() if ON_CUDA else "CPU",
        "version": torch.__version__,
    }
    print(json.dumps(operations[job["operation"]](job) | about))


if __name__ == "__main__":
    main()
