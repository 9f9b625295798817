"""Model files: the project's own .safetensors, and the authors' TensorFlow ones. Nothing is ever unpickled."""

import dataclasses
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy

from warpcli.enhance import protobuf, tensorflow, tone
from warpcli.enhance.looks import Model
from warpcli.enhance.network import Config, Network
from warpcli.errors import FileError
from warpcli.io.files import MAX_PIXELS, FormatError, PathLike, listed, naming, read_file, write_file
from warpcli.io.libraries import decoding
from warpcli.ops.bilateral import guides

MODEL, TONE_MODEL, CHECKPOINT = "warpcli-hdrnet", "warpcli-tone", "warpcli-checkpoint"
VERSIONS = {MODEL: 1, TONE_MODEL: 1, CHECKPOINT: 1}
_NOUNS = {MODEL: "a finished model", TONE_MODEL: "a model of tones", CHECKPOINT: "a training checkpoint"}
BUNDLED = {path.stem: path for path in sorted((Path(__file__).parent / "models").glob("*.safetensors"))}

Tensors = Mapping[str, np.ndarray]


def locate(name: str) -> Path:
    """A bundled model's name or a path. A checkpoint may be named by any of its files, its prefix or its folder."""
    if name in BUNDLED and not Path(name).is_file():
        return BUNDLED[name]
    if Path(name).is_dir():
        indexes = sorted(Path(name).glob("*.index"), key=lambda path: (len(path.name), path.name))
        if not indexes:
            raise FileError(name, "has no TensorFlow checkpoint (no .index file). Name the model's file")
        return indexes[-1]
    index = Path(re.sub(r"\.(meta|data-[0-9]+-of-[0-9]+)$", "", name) + ".index")
    if index.is_file():
        return index
    if not os.path.lexists(name):
        raise FileError(name, f"no such file, and no bundled model of that name. Those are {listed(BUNDLED)}")
    return Path(name)


def is_bundled(path: Path) -> bool:
    return path.resolve() in [own.resolve() for own in BUNDLED.values()]


def read_model(path: PathLike, max_pixels: int = MAX_PIXELS) -> Model:
    data = read_file(path)
    with naming(path):
        if data[8:9] == b"{":
            tensors, metadata = decode(data, MODEL, TONE_MODEL)
            if metadata["format"] == TONE_MODEL:
                check_state(tone.shapes(), tensors)
                return tone.ToneModel(tensors)
            config = parse_config(metadata)
        elif data[-8:] == protobuf.TABLE_MAGIC:
            config, tensors = tensorflow.convert(tensorflow.checkpoint_variables(data, Path(path)))
        elif data[:2] == b"PK" or data[0] == 0x80:
            raise FormatError("is a pickle, which is never loaded. Give a model that warpcli train wrote")
        elif data[:1] == b"\n" or Path(path).suffix in (".pb", ".index"):
            config, tensors = tensorflow.convert(tensorflow.graph_constants(data))
        else:
            raise FormatError("is not a model. Give one that warpcli train wrote, or HDRNet's .pb or checkpoint")
        check_state(config.shapes(), tensors)
        with np.errstate(all="ignore"):
            return Network(config, tensors)


def check_state(shapes: Mapping[str, tuple[int, ...]], tensors: Tensors) -> None:
    for name, shape in shapes.items():
        found = tensors.get(name)
        if found is None or found.shape != shape or found.dtype.kind != "f":
            has = "missing" if found is None else f"{found.dtype} of shape {found.shape}"
            raise FormatError(
                f"is not a network that is supported: {name} is {has}, where floats of shape {shape} belong"
            )
        if not np.isfinite(found).all():
            raise FormatError(f"has NaN or infinity in {name}, so its training failed or it is damaged")


def write(path: PathLike, kind: str, config: Config | None, tensors: Tensors, **notes: object) -> None:
    metadata = {"format": kind, "format_version": str(VERSIONS[kind])}
    notes |= {"config": dataclasses.asdict(config)} if config else {}
    metadata |= {name: json.dumps(value) for name, value in notes.items()}
    write_file(
        path, safetensors.numpy.save({name: np.array(value, order="C") for name, value in tensors.items()}, metadata)
    )


def decode(data: memoryview, *kinds: str) -> tuple[Tensors, dict[str, str]]:
    with decoding("model"):
        tensors = safetensors.numpy.load(bytes(data))
        metadata = json.loads(bytes(data[8 : 8 + int.from_bytes(data[:8], "little")])).get("__metadata__") or {}
        if (kind := metadata.get("format", "")) not in kinds:
            found = _NOUNS.get(kind, "a foreign .safetensors file")
            raise FormatError(f"is {found}, not {_NOUNS[kinds[0]]} of warpcli's")
        if (version := int(metadata["format_version"])) > VERSIONS[kind]:
            raise FormatError(
                f"has format version {version}, which is newer than this warpcli's {VERSIONS[kind]}. Upgrade"
            )
    return tensors, metadata


def parse_config(metadata: Mapping[str, str]) -> Config:
    with decoding("model"):
        config = Config(**json.loads(metadata["config"]))
        sizes = (config.channel_multiplier, config.luma_bins)
        if config.guide not in guides.KINDS or not all(type(size) is int and size > 0 for size in sizes):
            raise ValueError(config)
    return config
