"""The way from a command's arguments to its summary."""

import contextlib
import dataclasses
import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import typer

from warpcli.cli import summary, terminal
from warpcli.cli.options import ReadOptions
from warpcli.clips import Clip, pairing
from warpcli.clips.colour import Rgb
from warpcli.clips.flow_reading import Flows
from warpcli.clips.reading import Decoded, Files, Pictures, Unpacked
from warpcli.errors import DeviceError
from warpcli.io import omissions, sequences
from warpcli.io.files import PIPE
from warpcli.io.flows import FlowOptions
from warpcli.io.kinds import FLOWS, FRAMES, Kind
from warpcli.io.listings import Listing
from warpcli.io.paths import shared_folder
from warpcli.run import notes, tuning
from warpcli.run.job import Job
from warpcli.run.leftovers import Leftovers
from warpcli.run.outputs import Output
from warpcli.run.report import Report
from warpcli.run.runner import Run
from warpcli.run.sinks import Sink, open_sink, video_output


class JobBuilder:
    """Gives a command the clips that it reads, and runs the graph that it builds from them."""

    def __init__(
        self,
        title: str,
        options: ReadOptions,
        names: Mapping[str, str | Sequence[str] | None],
        **outputs: Output | None,
    ) -> None:
        """`names` has what the user gave for each input, by its role. The first is the "source", and may be many."""
        self._title, self._options = title, options
        self._settings, self._span, self._encoding = options.settings(), options.span(), options.encoding()
        self._suffix, self._quality = options.stills()
        given = {role: [name] if isinstance(name, str) else name for role, name in names.items() if name is not None}
        self._sources = given["source"]
        self._names = {role: shared_folder(own) if own[1:] else own[0] for role, own in given.items()}
        self._outputs = {role: output for role, output in outputs.items() if output}
        if main := self._outputs.get("output"):
            is_master = self._encoding.is_master
            self._outputs["output"] = dataclasses.replace(main, suffix=self._suffix or main.suffix, is_master=is_master)
        self._leftovers = Leftovers(self._names["source"], list(self._outputs.values()))
        self._listings: dict[tuple[str, str], Listing] = {}
        self._videos: dict[str, tuple[Clip, Clip]] = {}
        self.notes: list[str] = []
        self._limits: list[tuple[Collection[str], str]] = []
        self._check_streams()

    def _check_streams(self) -> None:
        piped = [output for output in self._outputs.values() if output.name == PIPE]
        if len(piped) + (self._options.timings == PIPE) > 1:
            raise typer.BadParameter("only one thing can be written to stdout. Give the other a file")
        if not all(output.may_be_video for output in piped):
            raise typer.BadParameter("only video can be written to stdout. Name a file or a folder")
        if piped and (os.isatty(1) or sys.__stdout__ is None):
            raise typer.BadParameter(
                "stdout is closed or a terminal. Pipe it into a program, as in | ffmpeg -i - a.mp4"
            )
        if PIPE in self._sources and self._sources[1:]:
            raise typer.BadParameter("a pipe is a whole video, so it cannot be one of several sources")
        if self._names["source"] == PIPE and (self._settings.resume or self._settings.scheduler):
            raise typer.BadParameter("a pipe is read only once, here, so it takes neither --resume nor --scheduler")

    def find(self, role: str, kind: Kind, many: bool = False) -> Listing:
        """`many` says that the command needs a sequence."""
        name, options, leftovers = self._names[role], self._options, self._leftovers
        is_several = role == "source" and len(self._sources) > 1
        if (key := ("" if is_several else name, kind.noun)) not in self._listings:
            animated = kind.may_be_video and (many or self._is_sequence)
            finder = sequences.Search(
                options.max_pixels, options.recursive, animated, leftovers.folders, leftovers.names_in
            )
            if name == PIPE and role == "source":
                self._listings[key] = self._open_pipe(kind)
            else:
                self._listings[key] = finder.gather(self._sources) if is_several else finder.find(name, kind)
        return self._listings[key]

    @cached_property
    def _is_sequence(self) -> bool:
        """Whether the job is one of many frames, so that an animated picture gives all of its own."""
        outputs, names = self._outputs.values(), self._names.values()
        return not all(map(sequences.is_one_file, names)) or any(output.is_sequence for output in outputs)

    def applies_only_to(self, suffixes: Collection[str], note: str) -> None:
        """Has the note shown unless the job writes a file with one of these suffixes."""
        self._limits.append((suffixes, note))

    def _open_pipe(self, kind: Kind) -> Listing:
        if not kind.may_be_video:
            raise typer.BadParameter(f"only video can be read from stdin. Name the {kind.noun}s")
        from warpcli.io.video.pipe import Pipe

        # How a pipe pairs with another sequence depends on its length.
        counted = not all(sequences.is_one_file(name) for role, name in self._names.items() if role != "source")
        return Listing.of_video(Pipe(self._options.max_pixels, counted=counted).video)

    def source(self, for_kernel: bool = True, many: bool = False) -> Clip:
        """The frames that a kernel works on. A video stays in its own planes if it is written as planes too."""
        listing, output = self.find("source", FRAMES, many), self._outputs["output"]
        if not listing.video:
            return Pictures(listing, self._options.max_pixels, for_kernel)
        name = output.settle(listing, single=False)
        planes, rgb = self._video(listing)
        is_planar = output.is_video(name) and video_output(name, self._encoding, listing).holds_yuv
        return planes if is_planar and not listing.video.is_animation else rgb

    def pictures(self, role: str, many: bool = False) -> Clip:
        listing = self.find(role, FRAMES, many)
        return self._video(listing)[1] if listing.video else Pictures(listing, self._options.max_pixels, False)

    def files(self, role: str, kind: Kind, reader: Callable[[str, int], Any]) -> Clip:
        return Files(self.find(role, kind), self._options.max_pixels, reader)

    def flows(self, role: str, options: FlowOptions) -> Clip:
        return Flows(self.find(role, FLOWS), self._options.max_pixels, options)

    def _video(self, listing: Listing) -> tuple[Clip, Clip]:
        """As it is stored, and as RGB. A video in two roles is decoded once."""
        if listing.name not in self._videos:
            planes = Unpacked(Decoded(listing, self._options.max_pixels))
            self._videos[listing.name] = planes, Rgb(planes)
        return self._videos[listing.name]

    def check(self, inputs: Mapping[str, Clip | None], scores: Clip | None = None, **clips: Clip | None) -> Run:
        """`inputs` has each role's clip, paired with the outputs. `clips` has what is written, by the same names."""
        paired = {role: clip for role, clip in inputs.items() if clip}
        source = paired["source"]
        wanted = pairing.indices_between(source, *self._span) if self._span else range(len(source))
        sinks = [self._sink(role, clip, wanted) for role, clip in clips.items() if clip and role in self._outputs]
        return Run(Job(self._title, paired, sinks, scores), wanted, self._settings, self._leftovers.files)

    def _sink(self, role: str, clip: Clip, wanted: Sequence[int]) -> Sink:
        output, source = self._outputs[role], next(iter(self._listings.values()))  # a command reads its source first
        return open_sink(role, clip, output, source, wanted, self._encoding, self._quality, self._options.max_pixels)

    def survey(self, source: Clip, scores: Clip) -> list[dict[str, Any]]:
        """Each frame's scores, from a pass that writes nothing. It covers every shard and range, so that all agree."""
        settings = dataclasses.replace(self._settings, shard=(0, 1), report_files=())
        run = Run(Job(self._title, {"source": source}, (), scores), range(len(source)), settings)
        self._watch(run, warn=False)
        return [outcome.scores for outcome in run.report.done]

    def run(
        self,
        inputs: Mapping[str, Clip | None],
        scores: Clip | None = None,
        show: Callable[[Report], None] | None = None,
        **clips: Clip | None,
    ) -> None:
        """`show` prints a command's own results."""
        run = self.check(inputs, scores, **clips)
        report = run.report
        for note in (*notes.of_job(report.job), *self.notes, *self._unused(run)):
            terminal.warn(note)
        try:
            self._watch(run)
        except DeviceError as error:
            if run.device.startswith("cuda"):
                raise DeviceError(f"--device {run.device}: {error}, or use --device cpu") from None
            raise
        except KeyboardInterrupt:
            if any(sink.folder for sink in report.job.sinks):
                advice = "" if report.job.is_piped else ". Add --resume to finish the rest"
                terminal.say("stopped:", f"every output that was written is whole{advice}")
            for sink in (sink for sink in report.job.video_sinks if sink.output.path != PIPE):
                terminal.say("stopped:", f"{sink.name} was not written")
            raise

        for path in self._settings.report_files:
            report.save(Path(path))
        if self._options.timings == PIPE:
            print(report.as_json(), end="")
        if show:
            # Nothing may follow the timings' JSON on stdout.
            with contextlib.redirect_stdout(sys.stderr if self._options.timings == PIPE else sys.stdout):
                show(report)
        summary.show(report, self._options.quiet)
        if report.failures:
            raise typer.Exit(1)

    def _unused(self, run: Run) -> Iterator[str]:
        """A warning for each option that applies to no output, and one for the files that are passed over."""
        yield from notes.of_unused_options(run.report.job, run.paths, self._encoding, self._suffix, self._quality)
        yield from (note for suffixes, note in self._limits if notes.none_ends_in(run.paths, suffixes))
        if passed_over := omissions.warning(self._listings.values(), run.paths, self._leftovers.folders):
            yield passed_over

    def _watch(self, run: Run, warn: bool = True) -> None:
        tuning.for_frames()
        total, warned = None if run.is_endless else len(run.indices), set[str]()
        with run.outcomes() as outcomes, terminal.progress(total, "frames", self._options.quiet) as advance:
            for outcome in outcomes:
                for warning in outcome.warnings:
                    if warn and warning not in warned:
                        warned.add(warning)
                        terminal.warn(warning)
                if outcome.is_wanted:
                    advance()
