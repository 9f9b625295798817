"""The project's own parsers, and a sound file for each. Any bytes must give a result or the project's own error.

`test_fuzz.py` tries a few seeded mutations. For a real run, install atheris and:

    python -m tests.io.fuzz NAME -max_total_time=60
"""

import contextlib
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

NAMES = [
    "flow.flo",
    "flow.png",
    "flow.pfm",
    "flow.npy",
    "flow.npz",
    "flow.mat",
    "flow.tif",
    "image.ppm",
    "image.npy",
    "image.png",
    "grid.npy",
    "lut.cube",
    "table.csv",
    "table.npy",
    "model.pb",
    "model.safetensors",
    "model.index",
    "video.mp4",
    "records.jsonl",
]


def write_sound_file(path):
    from tests.enhance.authors import field, frozen_graph
    from warpcli import io
    from warpcli.enhance import model_files, protobuf
    from warpcli.enhance.network import Config

    if path.stem in ("flow", "image"):
        io.write_flow(path, np.ones((3, 4, 2))) if path.stem == "flow" else io.write_image(
            path, np.ones((3, 4, 3), np.uint8)
        )
    elif path.suffix == ".npy":
        np.save(path, np.ones((12, 2, 3, 3) if path.stem == "grid" else (3, 2)))
    elif path.suffix == ".cube":
        path.write_text("LUT_1D_SIZE 2\nLUT_3D_SIZE 2\nDOMAIN_MAX 1 1 2\n" + "0 .5 1\n" * 10)
    elif path.suffix == ".safetensors":
        config = Config(luma_bins=1)
        model_files.write(
            path, model_files.MODEL, config, {name: np.ones(shape, "f2") for name, shape in config.shapes().items()}
        )
    elif path.suffix == ".index":

        def block(*entries):
            return (
                b"".join(bytes([0, len(key), len(value)]) + key + value for key, value in entries)
                + bytes(4)
                + b"\1\0\0\0"
            )

        entry = field(1, 1) + field(2, field(2, field(1, 3))) + field(5, 12)
        entries = block((b"", field(1, 1)), (b"inference/guide/ccm_bias", entry))
        index = block((b"z", bytes([0, len(entries)])))
        footer = bytes([0, 0, len(entries) + 5, len(index)]).ljust(40, b"\0") + protobuf.TABLE_MAGIC
        path.write_bytes(entries + bytes(5) + index + bytes(5) + footer)
        path.with_suffix(".data-00000-of-00001").write_bytes(bytes(12))
    else:
        graph = frozen_graph({f"coefficients/splat/conv1/{name}": np.ones((2, 2)) for name in ("weights", "biases")})
        records = (Path(__file__).parents[1] / "stored/resume-1.jsonl").read_bytes
        video = b"\0\0\0\x10ftypisom\0\0\0\0\0\0\0\1mdat" + (20).to_bytes(8) + b"data"
        path.write_bytes(
            records()
            if path.stem == "records"
            else {"table": b"dx,dy\n1,2\n-3,4\n", "model": graph, "video": video}[path.stem]
        )


def try_to_read(path, data):
    from warpcli import WarpcliError, io
    from warpcli.enhance.model_files import read_model
    from warpcli.io import cubes, files, grids, tables, video
    from warpcli.run.resume import Journal

    def records(path):
        return Journal(".", str(path.replace(path.with_name(".warpcli-resume-0.jsonl")).parent), "").read()

    readers = {"flow": io.read_flow, "image": io.read_image, "grid": grids.read_grid, "table": tables.read_table}
    readers |= {"model": read_model, "video": files.naming(path)(video.check_whole), "records": records}
    readers["lut"] = cubes.read_lut
    path.write_bytes(data)
    with contextlib.suppress(WarpcliError), warnings.catch_warnings(action="ignore"):
        readers[path.stem](path)


def main():
    import atheris

    with atheris.instrument_imports(include=["warpcli"]):
        import warpcli.cli.enhance
        import warpcli.io.tables  # noqa: F401
        from warpcli.io.flows import flo, npz, pfm, png  # noqa: F401
        from warpcli.io.images import pnm  # noqa: F401

    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as corpus:
        path = Path(folder, sys.argv.pop(1))
        write_sound_file(path)
        Path(corpus, "sound").write_bytes(path.read_bytes())
        atheris.Setup([*sys.argv, corpus], lambda data: try_to_read(path, data))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
