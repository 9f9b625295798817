"""CUDA graphs. Python needs longer to launch hundreds of small kernels than a GPU needs to run them."""

from collections.abc import Sequence
from functools import lru_cache, partial

from warpcli.ops.jit import driver
from warpcli.ops.jit.kernel import Launch
from warpcli.ops.jit.stream import Stream, own

_RELAXED_CAPTURE = 2  # from cuda.h


def recorded(ordinal: int, launch: Launch) -> Launch:
    """The same kernels in one call. They are recorded again whenever the addresses change."""
    graph_for = lru_cache(maxsize=1)(partial(_Graph, ordinal, launch))

    def replay(addresses: Sequence[int], stream: int) -> None:
        with driver.on_device(ordinal):
            driver.api().cuGraphLaunch(graph_for(tuple(addresses)).handle, stream)

    return replay


class _Graph:
    def __init__(self, ordinal: int, launch: Launch, addresses: Sequence[int]) -> None:
        # On a stream of its own, since any thread may free memory on this thread's, and that would be recorded too.
        cuda, stream = driver.api(), Stream(ordinal)
        cuda.cuStreamBeginCapture_v2(stream.handle, _RELAXED_CAPTURE)
        try:
            launch(addresses, stream.handle)
        finally:
            graph = cuda.cuStreamEndCapture(stream.handle)
            own(self, ordinal, cuda.cuGraphDestroy, graph)
        self.handle = cuda.cuGraphInstantiateWithFlags(graph, 0)
        own(self, ordinal, cuda.cuGraphExecDestroy, self.handle)
