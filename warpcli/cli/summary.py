"""The lines that close a run."""

from warpcli.cli import terminal
from warpcli.pipeline.timings import Report


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.{0 if seconds >= 0.01 else 2}f} ms"


def show(report: Report, quiet: bool) -> None:
    (frame,) = report.frames
    if not quiet:
        stages = ", ".join(f"{stage} {duration(seconds)}" for stage, seconds in report.stages_s.items() if seconds)
        rows = {
            "wrote": frame.output,
            "device": f"{report.device} ({report.backend})",
            "time": f"{duration(report.wall_s)}: {stages}",
        }
        if report.metrics.get("psnr_after_db") is not None:
            rows["PSNR"] = "{psnr_before_db:.2f} dB before, {psnr_after_db:.2f} dB after".format_map(report.metrics)
        for label, text in rows.items():
            terminal.say(f"{label:<7}", text)
    for note in frame.notes:
        terminal.warn(note)
