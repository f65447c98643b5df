"""wgformer's model in PyTorch, for batches whose sentences all have one length.

PyTorch's own Transformer layers have no cache for decoding, and also drop attention weights and
feed-forward activations, which is work that wgformer does not do.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, linear, scaled_dot_product_attention


@dataclass(frozen=True)
class Architecture:
    vocab_size: int
    encoder_layers: int
    decoder_layers: int
    width: int
    feed_forward: int
    heads: int
    norm: str


class Attention(nn.Module):
    def __init__(self, sizes: Architecture, parts: int) -> None:
        """`project` makes the queries alone (1 part), or keys and values as well (3 parts)."""
        super().__init__()
        self.head_shape = (sizes.heads, sizes.width // sizes.heads)
        self.project = nn.Linear(sizes.width, parts * sizes.width)
        self.output = nn.Linear(sizes.width, sizes.width)

    def split(self, x: Tensor) -> Tensor:
        """From [sentences, length, parts * width] to [parts, sentences, heads, length, rest]."""
        return x.unflatten(-1, (-1, *self.head_shape)).permute(2, 0, 3, 1, 4)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, causal: bool = False) -> Tensor:
        mixed = scaled_dot_product_attention(query, key, value, is_causal=causal)
        return self.output(mixed.transpose(1, 2).flatten(2))


class SelfAttention(Attention):
    def __init__(self, sizes: Architecture, causal: bool) -> None:
        super().__init__(sizes, parts=3)
        self.causal = causal

    def forward(self, x: Tensor, past: Tensor | None) -> Tensor:
        """`past` holds the keys and values so far. Its last position is for this token's."""
        parts = self.split(self.project(x))
        if past is None:
            query, key, value = parts.unbind()
            return self.attend(query, key, value, self.causal)
        past[..., -1:, :] = parts[1:]
        return self.attend(parts[0], past[0], past[1])


class CrossAttention(Attention):
    def __init__(self, sizes: Architecture) -> None:
        super().__init__(sizes, parts=1)
        self.key_value = nn.Linear(sizes.width, 2 * sizes.width)

    def remember(self, encoded: Tensor) -> Tensor:
        return self.split(self.key_value(encoded))

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        key, value = memory.unbind()
        return self.attend(self.split(self.project(x)).squeeze(0), key, value)


class AddAndNorm(nn.Module):
    def __init__(self, sizes: Architecture, rate: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(sizes.width)
        self.pre_norm = sizes.norm == "pre"
        self.rate = rate

    def forward(self, x: Tensor, sublayer: Callable[..., Tensor], *rest: Tensor | None) -> Tensor:
        output = sublayer(self.norm(x) if self.pre_norm else x, *rest)
        x = x + dropout(output, self.rate, self.training)
        return x if self.pre_norm else self.norm(x)


class Layer(nn.Module):
    def __init__(self, sizes: Architecture, rate: float, in_decoder: bool) -> None:
        super().__init__()
        self.self_attention = SelfAttention(sizes, causal=in_decoder)
        self.self_attention_norm = AddAndNorm(sizes, rate)
        if in_decoder:
            self.cross_attention = CrossAttention(sizes)
            self.cross_attention_norm = AddAndNorm(sizes, rate)
        self.feed_forward = nn.Sequential(
            nn.Linear(sizes.width, sizes.feed_forward),
            nn.ReLU(),
            nn.Linear(sizes.feed_forward, sizes.width),
        )
        self.feed_forward_norm = AddAndNorm(sizes, rate)

    def forward(
        self, x: Tensor, memory: Tensor | None = None, past: Tensor | None = None
    ) -> Tensor:
        x = self.self_attention_norm(x, self.self_attention, past)
        if memory is not None:
            x = self.cross_attention_norm(x, self.cross_attention, memory)
        return self.feed_forward_norm(x, self.feed_forward)


class Transformer(nn.Module):
    def __init__(self, sizes: Architecture, length: int, rate: float = 0.0) -> None:
        """`rate` is that of dropout."""
        super().__init__()
        self.sizes = sizes
        self.rate = rate
        self.embedding = nn.Embedding(sizes.vocab_size, sizes.width)
        nn.init.normal_(self.embedding.weight, std=sizes.width**-0.5)
        column = torch.arange(sizes.width)
        angle = torch.arange(length)[:, None] / 10_000 ** (column // 2 * 2 / sizes.width)
        self.register_buffer("positions", torch.where(column % 2 == 0, angle.sin(), angle.cos()))
        self.encoder = nn.ModuleList(Layer(sizes, rate, False) for _ in range(sizes.encoder_layers))
        self.decoder = nn.ModuleList(Layer(sizes, rate, True) for _ in range(sizes.decoder_layers))
        final_norm = nn.LayerNorm if sizes.norm == "pre" else nn.Identity
        self.encoder_norm = final_norm(sizes.width)
        self.decoder_norm = final_norm(sizes.width)

    def embed(self, ids: Tensor, start: int = 0) -> Tensor:
        positions = self.positions[start : start + ids.shape[1]]
        x = torch.add(positions, self.embedding(ids), alpha=math.sqrt(self.sizes.width))
        return dropout(x, self.rate, self.training)

    def encode(self, source: Tensor) -> list[Tensor]:
        """The keys and values for each decoder layer's cross-attention."""
        x = self.embed(source)
        for layer in self.encoder:
            x = layer(x)
        x = self.encoder_norm(x)
        return [layer.cross_attention.remember(x) for layer in self.decoder]

    def logits(self, x: Tensor) -> Tensor:
        return linear(self.decoder_norm(x), self.embedding.weight)

    def forward(self, source: Tensor, shifted_target: Tensor) -> Tensor:
        x = self.embed(shifted_target)
        for layer, memory in zip(self.decoder, self.encode(source), strict=True):
            x = layer(x, memory)
        return self.logits(x)

    def generate(self, source: Tensor, count: int) -> Tensor:
        """Greedy, from token 0. It never stops early, so the host never waits for a token."""
        memories = self.encode(source)
        _, sentences, heads, _, head_width = memories[0].shape
        caches = [m.new_empty(2, sentences, heads, count, head_width) for m in memories]
        tokens = [source.new_zeros(sentences, 1)]
        for position in range(count):
            x = self.embed(tokens[-1], position)
            for layer, memory, cache in zip(self.decoder, memories, caches, strict=True):
                x = layer(x, memory, cache[..., : position + 1, :])
            tokens.append(self.logits(x).argmax(-1))
        return torch.cat(tokens[1:], dim=1)
