"""What the commands that follow motion share: flows that are estimated, or the user's own."""

from dataclasses import dataclass
from typing import Annotated

import typer

from warpcli.cli.builder import JobBuilder
from warpcli.cli.options import FlowFitting, FlowReading
from warpcli.clips import Clip, pairing
from warpcli.clips.colour import Uploaded
from warpcli.clips.flow_reading import Fitted
from warpcli.clips.steps import Steps
from warpcli.flow.estimation import Preset

PresetOption = Annotated[Preset, typer.Option(help="Speed against accuracy, of the flows that are estimated.")]


@dataclass(frozen=True)
class MotionOptions(FlowFitting, FlowReading):
    flows: Annotated[
        tuple[str, str] | None,
        typer.Option(
            metavar="FORWARD BACKWARD",
            help="Your own flows: from each frame to the next, and from each to the one before.",
        ),
    ] = None
    preset: PresetOption = "medium"

    @property
    def names(self) -> dict[str, str]:
        """By role."""
        return dict(zip(("forward", "backward"), self.flows or (), strict=False))

    def given(self, builder: JobBuilder, frames: Clip, firsts: Clip) -> list[Clip]:
        """The forward and the backward flows of each pair of `frames`, which start at `firsts`; or none."""
        if not self.flows:
            if (self.flow_options, self.fitting) != (FlowReading().flow_options, FlowFitting().fitting):
                raise typer.BadParameter("the options for flow files need --flows")
            return []
        if self.preset != type(self).preset:
            builder.notes.append("--preset does not apply, since the flows are given")
        forward, backward = (builder.flows(role, self.flow_options) for role in self.names)
        paired = pairing.between(frames, firsts, forward, "next"), pairing.between(frames, firsts, backward, "previous")
        return [Fitted(flows, firsts, self.fitting) for flows in paired]

    def steps(self, builder: JobBuilder, frames: Clip, *, for_pictures: bool) -> Steps:
        firsts, seconds = pairing.consecutive(Uploaded(frames))
        if given := self.given(builder, frames, firsts):
            return Steps(firsts, seconds, for_pictures, given[0], given[1])
        return Steps(firsts, seconds, for_pictures, preset=self.preset)
