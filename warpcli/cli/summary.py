"""The lines that close a run."""

from warpcli.cli import terminal
from warpcli.run.notes import of_report
from warpcli.run.report import Report

_MOST_NOTES = 10


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.{0 if seconds >= 0.01 else 2}f} ms"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def show(report: Report, quiet: bool) -> None:
    if report.job.sinks and not quiet:
        for label, text in _rows(report).items():
            terminal.say(f"{label:<7}", text)
    notes = of_report(report)
    for note in notes[:_MOST_NOTES]:
        terminal.warn(note)
    if len(notes) > _MOST_NOTES:
        terminal.warn(f"and {len(notes) - _MOST_NOTES:,} more")
    failures = report.failures
    for failure in dict.fromkeys(failures):
        terminal.error(failure)
    if failures:
        terminal.error(f"{len(failures):,} of {counted(len(report.outcomes), 'frame')} failed")


def _rows(report: Report) -> dict[str, str]:
    job, done = report.job, report.done
    many, place = job.source.timeline.form != "file", " and ".join(sink.name for sink in job.sinks)
    paths = [sink.name if sink.folder is None else sink.path(done[0].n) for sink in job.sinks] if done else []
    rows = {"wrote": f"{counted(len(done), 'frame')} to {place}" if many or not done else " and ".join(paths)}
    if report.skipped:
        rows["kept"] = f"{counted(len(report.skipped), 'frame')} that an earlier run finished"
    if done:
        stages = {stage: seconds for stage, seconds in report.stages_s.items() if seconds}
        if many:
            rows["first"] = f"{' + '.join(map(str, job.origins(done[0].n).values()))} -> {paths[0]}"
        rows["device"] = f"{report.device} ({report.backend})"
        each = ", ".join(f"{stage} {duration(seconds / len(report.outcomes))}" for stage, seconds in stages.items())
        if many:
            slowest = max(stages, key=stages.__getitem__)
            rows["time"] = f"{duration(report.wall_s)}, {report.fps:.1f} frames/s; for each: {each}"
            rows["pace"] = f"set by {slowest}, with {stages[slowest] / sum(stages.values()):.0%} of the work"
        else:
            rows["time"] = f"{duration(report.wall_s)}: {each}"
    if report.scores.get("psnr_after_db") is not None:
        scores = "{psnr_before_db:.2f} dB before, {psnr_after_db:.2f} dB after".format_map(report.scores)
        rows["PSNR"] = f"{scores} (the mean over the frames)" if many else scores
    return rows
