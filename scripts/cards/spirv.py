"""Reads the debug information that wgpu puts into SPIR-V under WGPU_DEBUG=1."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

HEADER_WORDS = 5
OP_SOURCE_CONTINUED = 2
OP_SOURCE = 3
OP_NAME = 5
OP_MEMBER_NAME = 6
OP_MEMBER_DECORATE = 72
DECORATION_OFFSET = 35


@dataclass(frozen=True)
class Module:
    source: str
    """The WGSL that it was made from."""
    parameter_offsets: dict[str, int]
    """The offset in bytes of each member of the struct `Parameters`."""


def read(path: Path) -> Module:
    source = ""
    parameters = None
    names = {}
    offsets = {}
    for opcode, operands in instructions(path.read_bytes()):
        if opcode == OP_SOURCE:
            source += text(operands[3:])
        elif opcode == OP_SOURCE_CONTINUED:
            source += text(operands)
        elif opcode == OP_NAME and text(operands[1:]) == "Parameters":
            parameters = operands[0]
        elif opcode == OP_MEMBER_NAME:
            names[operands[:2]] = text(operands[2:])
        elif opcode == OP_MEMBER_DECORATE and operands[2] == DECORATION_OFFSET:
            offsets[operands[:2]] = operands[3]
    # A member is known by its struct's id and its index.
    members = [member for member in names if member[0] == parameters]
    return Module(source, {names[member]: offsets[member] for member in members})


def instructions(binary: bytes) -> Iterator[tuple[int, tuple[int, ...]]]:
    words = struct.unpack(f"<{len(binary) // 4}I", binary)
    start = HEADER_WORDS
    while start < len(words):
        length, opcode = divmod(words[start], 1 << 16)
        yield opcode, words[start + 1 : start + length]
        start += length


def text(words: tuple[int, ...]) -> str:
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0].decode()
