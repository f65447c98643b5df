"""Trains one embedder with wgformer and with sentence-transformers, under the same recipe.

    python scripts/compare_embedding_training.py MULTI30K_FOLDER

Both train on the first English and German pairs. sentence-transformers then loads both results, and
looks for each German sentence of test2016 among all 1,000 by its English one. It fails if the two
accuracies differ by more than 2 points. It needs sentence-transformers, datasets and accelerate.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import sentence_transformers as st
from datasets import Dataset
from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

ROOT = Path(__file__).resolve().parents[1]
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MAX_DIFFERENCE = 2
# These are wgformer's defaults for this model and 5,000 pairs.
BATCH_PAIRS = 64
LEARNING_RATE = 2e-4

Sides = list[list[str]]


def read(folder: Path, name: str, count: int) -> Sides:
    paths = [folder / f"{name}.{language}" for language in ("en", "de")]
    return [path.read_text(encoding="utf-8").split("\n")[:count] for path in paths]


def write(path: Path, sides: Sides) -> Path:
    records = (json.dumps({"source": a, "target": b}) + "\n" for a, b in zip(*sides, strict=True))
    path.write_text("".join(records), encoding="utf-8")
    return path


def accuracy(model: st.SentenceTransformer, test: Sides) -> float:
    found = model.similarity(*map(model.encode, test)).argmax(1).tolist()
    return (
        100
        * sum(test[1][at] == right for at, right in zip(found, test[1], strict=True))
        / len(found)
    )


def train_theirs(train: Sides, steps: int, folder: Path) -> st.SentenceTransformer:
    # wgformer has no dropout inside attention.
    model = st.SentenceTransformer(MODEL, config_kwargs={"attention_probs_dropout_prob": 0.0})
    arguments = st.SentenceTransformerTrainingArguments(
        str(folder),
        max_steps=steps,
        warmup_steps=steps // 10,
        per_device_train_batch_size=BATCH_PAIRS,
        learning_rate=LEARNING_RATE,
        adam_beta2=0.98,
        adam_epsilon=1e-9,
        save_strategy="no",
        disable_tqdm=True,
    )
    pairs = Dataset.from_dict({"anchor": train[0], "positive": train[1]})
    loss = MultipleNegativesRankingLoss(model)
    st.SentenceTransformerTrainer(model, arguments, train_dataset=pairs, loss=loss).train()
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds train, val and test2016, as .en and .de")
    parser.add_argument("--pairs", type=int, default=5_000)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--wgformer", type=Path, default=ROOT / "target/release/wgformer")
    arguments = parser.parse_args()
    train = read(arguments.data, "train", arguments.pairs)
    test = read(arguments.data, "test2016", 1_000)
    steps = arguments.epochs * arguments.pairs // BATCH_PAIRS

    def wgformer(*words: object) -> None:
        subprocess.run([arguments.wgformer, *map(str, words)], check=True)

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        wgformer(
            *["train", "--task", "embed", "--from", MODEL, "--out", folder / "ours", "--keep-last"],
            *["--train", write(folder / "train.jsonl", train)],
            *["--valid", write(folder / "valid.jsonl", read(arguments.data, "val", BATCH_PAIRS))],
            *["--max-steps", steps, "--warmup", steps // 10, "--lr", LEARNING_RATE],
        )
        wgformer("export", "--model", folder / "ours", "--out", folder / "exported")
        ours = accuracy(st.SentenceTransformer(str(folder / "exported")), test)
        theirs = accuracy(train_theirs(train, steps, folder / "theirs"), test)
    before = accuracy(st.SentenceTransformer(MODEL), test)
    print(f"before: {before:.1f}%, wgformer: {ours:.1f}%, sentence-transformers: {theirs:.1f}%")
    sys.exit(abs(ours - theirs) > MAX_DIFFERENCE)


if __name__ == "__main__":
    main()
