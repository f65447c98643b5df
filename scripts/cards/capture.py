"""Reads the folder that layer.cpp fills during one run."""

import re
from dataclasses import dataclass
from pathlib import Path

import spirv


@dataclass(frozen=True, eq=False)
class Pipeline:
    label: str
    """The shader's path, such as matmul/shared_blocks."""
    kernel: str
    """The label, and the constants that shape its main loop. Epilogues are not told apart."""
    stem: Path
    """What the paths of its files start with."""
    constants: dict[str, int]
    parameter_offsets: dict[str, int]
    statistics: dict[str, float]


@dataclass(frozen=True)
class Dispatch:
    pipeline: Pipeline
    workgroups: tuple[int, ...]
    words: tuple[int, ...]

    def parameter(self, name: str) -> int:
        """A 32-bit member of the shader's uniform parameters."""
        index = self.pipeline.parameter_offsets[name] // 4
        # The layer leaves out trailing zeros.
        return self.words[index] if index < len(self.words) else 0


@dataclass(frozen=True)
class Capture:
    pipelines: list[Pipeline]
    dispatches: list[Dispatch]
    output: str
    """What wgformer printed."""


def collect(folder: Path, output: str) -> Capture:
    """Reads a finished run, and renames each pipeline's files after its kernel."""
    # wgpu compiles a few pipelines for itself, which wgformer never runs.
    for path in list(folder.glob("*.label")):
        if path.read_text().startswith("(wgpu internal)"):
            for file in list(folder.glob(f"{path.stem}.*")):
                file.unlink()
    pipelines = {path.stem: collect_pipeline(path) for path in list(folder.glob("*.label"))}
    dispatches = []
    for line in (folder / "dispatches.txt").read_text().splitlines():
        number, *rest = line.split()
        numbers = tuple(map(int, rest))
        dispatches.append(Dispatch(pipelines[number], numbers[:3], numbers[3:]))
    return Capture(sorted(pipelines.values(), key=lambda each: each.stem), dispatches, output)


def collect_pipeline(label_file: Path) -> Pipeline:
    label = label_file.read_text().replace(".wgsl", "")
    label_file.unlink()
    module = spirv.read(label_file.with_suffix(".spv"))
    constants = read_constants(module.source)
    kernel = describe_kernel(label, constants)
    lines = label_file.with_suffix(".stats").read_text().splitlines()
    statistics = {name: float(value) for name, value in (line.split("\t") for line in lines)}

    name = re.sub(r"\W+", "-", kernel).strip("-")
    stem = label_file.with_name(f"{int(label_file.stem):03}-{name}")
    for path in list(label_file.parent.glob(f"{label_file.stem}.*")):
        path.rename(stem.with_suffix(path.suffix))
    stem.with_suffix(".wgsl").write_text(module.source)
    return Pipeline(label, kernel, stem, constants, module.parameter_offsets, statistics)


def read_constants(wgsl: str) -> dict[str, int]:
    """The constants whose values are plain numbers or switches."""
    switches = {"false": 0, "true": 1}
    found = re.findall(r"^const (\w+)(?:: \w+)? = (\d+|false|true)u?;", wgsl, re.MULTILINE)
    return {name: switches[value] if value in switches else int(value) for name, value in found}


def describe_kernel(label: str, constants: dict[str, int]) -> str:
    words = [label]
    if "TRANSPOSE_A" in constants:
        words.append(f"{constants.get('TILE_ROWS')}x{constants.get('TILE_COLUMNS')}")
        words.append("".join("t" if constants.get(f"TRANSPOSE_{side}") else "n" for side in "AB"))
        words += [name.lower() for name in ("SPLIT_K", "HALF") if constants.get(name)]
    if "HEAD_WIDTH" in constants:
        words.append(f"head {constants['HEAD_WIDTH']}")
    return " ".join(words)
