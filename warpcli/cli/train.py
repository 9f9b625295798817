"""`warpcli train`."""

import math
import random
import zlib
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from warpcli.cli import terminal
from warpcli.cli.options import Device, MaxPixels, Overwrite, Quiet
from warpcli.cli.parsing import check_finite, torch_device
from warpcli.cli.summary import counted, duration
from warpcli.clips import pairing
from warpcli.enhance.network import Config
from warpcli.io import omissions
from warpcli.io.files import MAX_PIXELS, PIPE
from warpcli.io.kinds import FRAMES
from warpcli.io.sequences import find
from warpcli.ops.bilateral import guides
from warpcli.run.claims import claiming
from warpcli.run.disk import Disk
from warpcli.run.resume import digest

_USUAL_STEPS = 5000
_MOST_HELD_OUT = 50
_BATCH = {"cpu": 8, "cuda": 32}


def command(
    inputs: Annotated[str, typer.Argument(help="The pictures before the edit: a folder, a quoted glob or a pattern.")],
    targets: Annotated[str, typer.Argument(help="The same pictures after it, under the same names.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="MODEL", help="The .safetensors file to write.")],
    steps: Annotated[
        int | None, typer.Option(min=1, metavar="N", help=f"Stop after this many; {_USUAL_STEPS} by default.")
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(min=1e-3, callback=check_finite, metavar="M", help="Stop after this long.")
    ] = None,
    held_out: Annotated[
        float,
        typer.Option(
            min=0,
            max=0.9,
            callback=check_finite,
            metavar="SHARE",
            help="The share of the pairs that is kept for scoring.",
        ),
    ] = 0.15,
    guide: Annotated[guides.Kind, typer.Option(help="How a pixel picks its bin.")] = "curves",
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, metavar="N", help="Decides the split and the run.")] = 0,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from MODEL.checkpoint, if it is there.")] = False,
    recursive: Annotated[bool, typer.Option("-r", "--recursive", help="Take the pairs in a whole tree.")] = False,
    overwrite: Overwrite = False,
    device: Device = "auto",
    max_pixels: MaxPixels = MAX_PIXELS,
    quiet: Quiet = False,
) -> None:
    """Learn a look from before and after pairs, for `warpcli enhance --model`. The best model so far is always on disk.

    Example: warpcli train originals edited -o look.safetensors --minutes 5
    """
    if str(output) == PIPE:
        raise typer.BadParameter("a model cannot be written to stdout. Name a file", param_hint="--output")
    kind = FRAMES._replace(may_be_video=False)
    listings = [find(name, kind, recursive=recursive, max_pixels=max_pixels) for name in (inputs, targets)]

    import torch

    from warpcli.enhance import pairs, training

    files, checkpoint, on = pairing.by_name(*listings), training.checkpoint_path(output), torch_device(device)
    disk, paths = Disk(), [str(output), str(checkpoint)]
    disk.check_distinct([(path, "training") for path in paths], (slot.path for pair in files for slot in pair))
    resuming = resume and (disk.has(paths[1]) or (disk.has(paths[0]) and not overwrite))
    random.Random(seed).shuffle(files)
    kept = min(math.ceil(held_out * len(files)), len(files) - 1, _MOST_HELD_OUT)
    disk.prepare(paths, lambda _: overwrite or resuming)
    if passed_over := omissions.warning(listings):
        terminal.warn(passed_over)

    with terminal.progress(len(files), "pairs", quiet) as advance:
        squares = pairs.load(files, max_pixels, advance)
    trainer = training.Trainer(output, Config(guide), on, seed, digest([seed, kept, zlib.crc32(squares.numpy().data)]))
    if resuming:
        trainer.resume()
    if on.type == "cuda" and squares.nbytes < torch.cuda.mem_get_info(on)[0] / 2:
        squares = squares.to(on)
    if not kept:
        terminal.warn("no pair is held out, so the score is that of the training pairs")
    scored = squares[: kept or _MOST_HELD_OUT]
    budget = training.Budget(steps or (math.inf if minutes else _USUAL_STEPS), 60 * minutes if minutes else math.inf)
    with claiming(disk.by_folder(paths)), terminal.progress(100, "%", quiet) as advance:
        Disk().clear_partials(paths)
        if not resuming:  # or a kill before the first checkpoint would leave another run's beside this one's model
            checkpoint.unlink(missing_ok=True)
        shown = 0.0
        for progress in trainer.run(partial(pairs.random_batch, squares[kept:], _BATCH[on.type], on), scored, budget):
            score = "" if progress.psnr_db is None else f", {progress.psnr_db:.2f} dB held out"
            advance(100 * budget.spent(progress) - shown, f"step {progress.step:,}{score}")
            shown = 100 * budget.spent(progress)

    if not quiet:
        progress = trainer.progress
        terminal.say("wrote  ", str(output))
        work = f"{counted(progress.step, 'step')} on {counted(len(files) - kept, 'pair')}"
        terminal.say("trained", f"{work}, in {duration(progress.seconds)} on {on}")
        scores = f"{training.mean_psnr(scored, on):.2f} dB before, {progress.best_psnr_db or math.nan:.2f} dB after"
        terminal.say("PSNR   ", f"{scores}, on {counted(len(scored), 'held-out pair' if kept else 'training pair')}")
