"""The floor of a job: its files decoded and encoded again, with nothing done between, by the fastest codecs we know.

python -m warpcli.bench.recoding SOURCE OUTPUT CORES

It imports nothing else of warpcli's, so that warpcli's start-up counts against warpcli alone.
"""

import multiprocessing
import sys
from pathlib import Path


def recode_picture(source: Path, output: Path) -> None:
    """A job that warps also reads a flow, which lies beside the picture."""
    import numpy as np

    if (flow := source.with_suffix(".flo")).exists():
        np.fromfile(flow, np.uint8)
    if source.suffix == ".jpg":
        import simplejpeg

        output.write_bytes(simplejpeg.encode_jpeg(simplejpeg.decode_jpeg(source.read_bytes()), 95, "RGB", "444"))
    else:
        import imagecodecs
        from isal import isal_zlib

        # PNG's Up filter and its deflate are all the work of writing one.
        pixels = imagecodecs.png_decode(source.read_bytes())
        pixels[1:] -= pixels[:-1]
        output.write_bytes(isal_zlib.compress(pixels.data, 1))


def recode_folder(source: Path, output: Path, cores: int) -> None:
    import numpy  # noqa: F401 (once, for all the workers)

    output.mkdir(exist_ok=True)
    pairs = [(path, output / path.name) for path in sorted(source.iterdir()) if path.suffix != ".flo"]
    with multiprocessing.get_context("fork" if sys.platform == "linux" else None).Pool(cores) as pool:
        pool.starmap(recode_picture, pairs, chunksize=1)


def recode_video(source: Path, output: Path) -> None:
    """With the settings that warpcli gives x264 by default."""
    import av

    with av.open(str(source)) as given, av.open(str(output), "w") as made:
        theirs = given.streams.video[0]
        options = {"preset": "veryfast", "crf": "18"}
        ours = made.add_stream("libx264", theirs.base_rate, options, width=theirs.width, height=theirs.height)
        theirs.thread_type = ours.codec_context.thread_type = "AUTO"  # type: ignore[attr-defined]
        for frame in given.decode(theirs):
            frame.pict_type = 0  # else the encoder would copy the source's choice of key frames
            made.mux(ours.encode(frame))  # type: ignore[union-attr]
        made.mux(ours.encode(None))  # type: ignore[union-attr]


if __name__ == "__main__":
    given, made = map(Path, sys.argv[1:3])
    if given.is_dir():
        recode_folder(given, made, int(sys.argv[3]))
    else:
        recode_video(given, made)
