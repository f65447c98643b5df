"""Writes a model of all-MiniLM-L6-v2's shape with random weights, for wgformer and ONNX Runtime.

It stands in for the real one where that cannot be downloaded: embedding takes as long whatever
the weights are. It needs torch, transformers, onnx and onnxscript.
"""

import argparse
import json
from pathlib import Path

import torch
import transformers

VOCAB_SIZE = 30_522
MAX_TOKENS = 256
INPUT_NAMES = ["input_ids", "attention_mask", "token_type_ids"]


def write_tokenizer(text: Path, folder: Path) -> None:
    """BERT's WordPiece, with pieces learnt from `text`."""
    lines = text.read_text(encoding="utf-8").splitlines()
    untrained = transformers.BertTokenizer()
    tokenizer = untrained.train_new_from_iterator([lines], VOCAB_SIZE, show_progress=False)
    tokenizer.save_pretrained(folder)
    settings = json.dumps({"max_seq_length": MAX_TOKENS})
    (folder / "sentence_bert_config.json").write_text(settings, encoding="utf-8")


def write_model(folder: Path) -> None:
    config = transformers.BertConfig(
        vocab_size=VOCAB_SIZE,
        hidden_size=384,
        num_hidden_layers=6,
        num_attention_heads=12,
        intermediate_size=1536,
        # Its attention exports as a few plain operators, as in the published ONNX file.
        attn_implementation="eager",
    )
    torch.manual_seed(0)
    model = transformers.BertModel(config, add_pooling_layer=False).eval()
    model.save_pretrained(folder)

    (folder / "onnx").mkdir(exist_ok=True)
    torch.onnx.export(
        model,
        f=folder / "onnx/model.onnx",
        kwargs={name: torch.ones(2, 8, dtype=torch.int64) for name in INPUT_NAMES},
        input_names=INPUT_NAMES,
        output_names=["last_hidden_state"],
        dynamic_shapes={name: {0: "rows", 1: "length"} for name in INPUT_NAMES},
        dynamo=True,
        external_data=False,
        verbose=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="the lines to learn a vocabulary from")
    parser.add_argument("folder", type=Path, help="where to write the model")
    arguments = parser.parse_args()
    transformers.logging.disable_progress_bar()
    write_tokenizer(arguments.text, arguments.folder)
    write_model(arguments.folder)


if __name__ == "__main__":
    main()
