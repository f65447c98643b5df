"""What transformers and sentence-transformers answer, for compare_transformers.py.

Arguments and results are plain JSON values, so that they can be cached.
"""

import time
from functools import lru_cache
from typing import Any

import sacrebleu
import torch
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer
from torch import Tensor

BATCH = 16

torch.set_grad_enabled(False)
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


@lru_cache(maxsize=1)
def generator(model: str) -> tuple[Any, Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    if transformers.AutoConfig.from_pretrained(model).is_encoder_decoder:
        return tokenizer, transformers.AutoModelForSeq2SeqLM.from_pretrained(model)
    tokenizer.pad_token, tokenizer.padding_side = tokenizer.eos_token, "left"
    return tokenizer, transformers.AutoModelForCausalLM.from_pretrained(model)


def generate(model: str, lines: list[str], options: dict[str, int]) -> list[str]:
    """The text that each line leads to; of a decoder-only model, the continuation alone."""
    tokenizer, network = generator(model)
    order = sorted(range(len(lines)), key=lambda row: len(lines[row]))
    texts = [""] * len(lines)
    for start in range(0, len(order), BATCH):
        rows = order[start : start + BATCH]
        inputs = tokenizer([lines[row] for row in rows], padding=True, return_tensors="pt")
        given = 1 if network.config.is_encoder_decoder else inputs.input_ids.shape[1]
        for row, ids in zip(rows, network.generate(**inputs, **options), strict=True):
            texts[row] = tokenizer.decode(ids[given:], skip_special_tokens=True)
    return texts


def log_probabilities(
    network: transformers.PreTrainedModel, source: list[int], target: list[int]
) -> Tensor:
    labels = torch.tensor([target])
    logits = network(input_ids=torch.tensor([source]), labels=labels).logits
    return logits.log_softmax(-1).gather(-1, labels[..., None]).flatten()


def score(model: str, sources: list[str], targets: list[str]) -> list[float]:
    tokenizer, network = generator(model)
    pairs = zip(tokenizer(sources).input_ids, tokenizer(text_target=targets).input_ids, strict=True)
    return [log_probabilities(network, source, target).sum().item() for source, target in pairs]


def near_tie(model: str, line: str, options: dict[str, int], text: str, noise: float) -> str | None:
    """The scores of `text` and its rival, if a little noise makes the oracle itself write `text`.

    Final scores alone cannot show a tie: two searches that part at one end far from each other.
    """
    tokenizer, network = generator(model)
    source = tokenizer(line).input_ids

    def decode(copies: int, spread: float) -> list[list[int]]:
        def shake(_: Tensor, scores: Tensor) -> Tensor:
            return scores + spread * torch.randn_like(scores)

        rows = network.generate(
            torch.tensor([source] * copies), logits_processor=[shake], **options
        )
        end = network.config.eos_token_id
        return [ids[1 : ids.index(end) + 1] if end in ids else ids[1:] for ids in rows.tolist()]

    torch.manual_seed(1)
    [best] = decode(1, 0)
    for ids in decode(BATCH, noise):
        if tokenizer.decode(ids, skip_special_tokens=True) == text:
            at = next(
                (at for at, pair in enumerate(zip(ids, best, strict=False)) if pair[0] != pair[1]),
                0,
            )
            ours, theirs = (log_probabilities(network, source, each) for each in (ids, best))
            return (
                f"token {at} has log-probability {ours[at]:.6f} against {theirs[at]:.6f}, "
                f"and the mean is {ours.mean():.6f} against {theirs.mean():.6f}"
            )
    return None


def bleu(hypotheses: list[str], references: list[str]) -> float:
    return float(sacrebleu.corpus_bleu(hypotheses, [references]).score)


def pooled_states(model: str, lines: list[str]) -> dict[str, list[list[float]]]:
    """The last hidden states of each line, pooled in each way. A tab separates two segments."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.AutoModel.from_pretrained(model)
    inputs = [tokenizer(*line.split("\t"), return_tensors="pt") for line in lines]
    states = [network(**each).last_hidden_state[0] for each in inputs]
    return {
        "cls": [each[0].tolist() for each in states],
        "mean": [each.mean(0).tolist() for each in states],
        "max": [each.amax(0).tolist() for each in states],
    }


def embed(model: str, lines: list[str]) -> list[list[float]]:
    return [
        vector.tolist()
        for vector in SentenceTransformer(model, device="cpu").encode(lines, batch_size=1)
    ]


def rerank(model: str, query: str, lines: list[str]) -> list[float]:
    scores = CrossEncoder(model, device="cpu").predict(
        [(query, each) for each in lines], batch_size=1
    )
    return [float(each) for each in scores]


def classify(model: str, lines: list[str]) -> list[dict[str, float]]:
    """Each label's score. A tab separates two segments."""
    pipeline = transformers.pipeline("text-classification", model, device="cpu", top_k=None)
    inputs = [dict(zip(["text", "text_pair"], line.split("\t"), strict=False)) for line in lines]
    results = pipeline(inputs, truncation=True)
    return [{each["label"]: each["score"] for each in scores} for scores in results]


def seconds_on_gpu(model: str, lines: list[str], options: dict[str, int], batch: int) -> float:
    """The best of three runs in f32, with the model loaded and the lines sorted by length."""
    tokenizer, network = generator(model)
    device = torch.accelerator.current_accelerator(check_available=True)
    if device is None:
        raise RuntimeError("PyTorch sees no GPU")
    network.to(device)
    lines = sorted(lines, key=len)
    times = []
    for _ in range(3):
        began = time.perf_counter()
        for start in range(0, len(lines), batch):
            inputs = tokenizer(lines[start : start + batch], padding=True, return_tensors="pt")
            ids = network.generate(**inputs.to(device), **options)
            tokenizer.batch_decode(ids, skip_special_tokens=True)
        times.append(time.perf_counter() - began)
    return min(times)
