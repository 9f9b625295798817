"""Pulls outputs from a graph of clips, several at a time. Threads, processes and Dask's workers all run this.

Outputs are the parallelism: a thread takes one from its files to its files. No stage then needs a share of the cores
chosen for it, and a frame stays in one core's cache. Only a video's decoder has a thread of its own.
"""

import contextlib
import threading
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from functools import partial
from itertools import chain, pairwise, starmap
from typing import Any

from warpcli.clips import Clip
from warpcli.clips.device import Device
from warpcli.clips.reading import Decoded
from warpcli.errors import EndOfPipe, is_for_the_user, is_out_of_memory
from warpcli.io.files import replacing
from warpcli.ops.engine import open_engine
from warpcli.run.feed import Feed, Promise
from warpcli.run.job import Job, Outcome
from warpcli.run.resume import Provenance
from warpcli.run.sinks import VideoSink
from warpcli.stopwatch import Stopwatch
from warpcli.threads import Threads, result_of
from warpcli.warning import collecting_warnings

# OpenBLAS has room for 128 callers at a time, and aborts at one more.
MOST_THREADS = 64


class _Node:
    """One frame of one clip. The first thread that wants it makes it, and any other waits for that one."""

    def __init__(self, make: Callable[..., Any], inputs: list["_Node"], looks_ahead: bool = False) -> None:
        self._looks_ahead = looks_ahead
        self._recipe: tuple[Callable[..., Any], list[_Node]] | None = make, inputs
        self._lock = threading.Lock()
        self._frame: Any = None
        self._error: Exception | None = None

    def get(self, device: Device) -> Any:
        self._make(device, wait=True)
        if self._error:
            raise self._error
        return self._frame

    def _make(self, device: Device, wait: bool) -> None:
        if self._recipe is None or not self._lock.acquire(blocking=wait):
            return
        try:
            if self._recipe:
                make, inputs = self._recipe
                for node in inputs:  # first those that no other thread has in hand
                    node._make(device, wait=False)
                self._frame = make(device, *[self._input(node, device) for node in inputs])
        except Exception as error:
            self._error = error
        finally:
            self._recipe = None  # which frees the inputs
            self._lock.release()

    def _input(self, node: "_Node", device: Device) -> Any:
        try:
            return node.get(device)
        except EndOfPipe:
            if self._looks_ahead:
                return None
            raise


class Scheduler:
    """A frame is kept while an output that is planned needs it, and the next output is always planned.

    So a frame that neighbouring outputs share is made once, and few are in memory however long the job is.
    """

    def __init__(self, job: Job, device: str, threads: int = 1, kernel_threads: int = 1) -> None:
        self._job, self._device, self._kernel_threads = job, device, kernel_threads
        self._window = 2 * min(threads, MOST_THREADS)
        self._pool = Threads(min(threads, MOST_THREADS) if threads > 1 else 0, "warpcli-frame")
        self._nodes: weakref.WeakValueDictionary[tuple[Clip, int], _Node] = weakref.WeakValueDictionary()
        self._stills: list[_Node] = []  # a clip of one frame serves the whole job
        self._feeds: dict[Decoded, Feed] = {}
        self._per_thread = threading.local()

    def run(self, indices: Sequence[int]) -> Generator[Outcome]:
        """The indices must ascend. Their outcomes come in the order of the job's route."""
        window = deque[Future[Outcome]]()
        for work, following in pairwise(chain(starmap(self._plan, self._job.route(indices)), [None])):
            assert work
            window.append(self._pool.submit(work))
            while window and (not following or len(window) >= self._window or window[0].done()):
                yield result_of(window.popleft())

    def run_part(self, indices: Sequence[int], keep_going: bool) -> list[Outcome]:
        """For a worker that answers all at once. It stops at a failure that ends the job."""
        outcomes = []
        for outcome in self.run(indices):
            outcomes.append(outcome)
            if outcome.ends_job(keep_going):
                break
        return outcomes

    def close(self) -> None:
        """Outputs that have begun are finished, and so are whole. A pipe may never answer, and is not waited for."""
        self._pool.close(wait=not self._job.is_piped)
        for feed in self._feeds.values():
            feed.close()

    def _plan(self, n: int, is_wanted: bool) -> Callable[[], Outcome]:
        decoding = defaultdict[Feed, list[tuple[int, Promise]]](list)

        def node_of(clip: Clip, index: int) -> _Node:
            if node := self._nodes.get((clip, index)):
                return node
            if isinstance(clip, Decoded):
                if clip not in self._feeds:
                    self._feeds[clip] = Feed(clip)
                feed, promise = self._feeds[clip], Promise()
                decoding[feed].append((index, promise))
                node = _Node(partial(feed.take, promise), [])
            else:
                inputs = [node_of(*need) for need in clip.needs(index)]
                node = _Node(partial(clip.make, index), inputs, clip.looks_ahead)
            if len(clip) == 1 < len(self._job.source):
                self._stills.append(node)
            self._nodes[clip, index] = node
            return node

        ends = [
            node_of(clip, n) for clip in (self._job.ends if is_wanted else [self._job.recurrence]) if clip is not None
        ]
        for feed, frames in decoding.items():
            feed.order(sorted(frames, key=lambda frame: frame[0]))
        return partial(self._make_output, n, ends, is_wanted)

    def _make_output(self, n: int, ends: list[_Node], is_wanted: bool) -> Outcome:
        """A frame that only leads to an output is not written."""
        stopwatch = Stopwatch()
        outcome = Outcome(n, stopwatch.seconds, is_wanted)
        try:
            with collecting_warnings(outcome.warnings):
                with stopwatch.stage("compile"):
                    device = self._own_device()
                device.engine.stopwatch, device.notes = stopwatch, outcome.notes
                outcome.device, outcome.backend = device.engine.device, device.engine.backend
                # Before they are read, in case they change meanwhile.
                inputs = self._job.digest([n]) if self._job.file_sinks else ""
                with device.engine.in_use():
                    frames = [ends.pop(0).get(device) for _ in range(len(ends))]
                    if is_wanted:
                        self._write(outcome, frames, inputs, device)
        except Exception as error:
            if not is_for_the_user(error):
                raise
            # These would keep the frame's buffers for the rest of the job.
            error.__traceback__ = error.__context__ = error.__cause__ = None
            outcome.error = MemoryError() if is_out_of_memory(error) else error
        return outcome

    def _own_device(self) -> Device:
        if not hasattr(self._per_thread, "device"):
            engine = open_engine(self._device, self._kernel_threads)
            # Starting a GPU's codec takes longer than the CPU needs for one picture.
            self._per_thread.device = Device(engine, gpu_codecs=len(self._job.source) > 1)
        return self._per_thread.device

    def _write(self, outcome: Outcome, frames: list[Any], inputs: str, device: Device) -> None:
        """Every file of the output is written before any is renamed into place."""
        outcome.scores = frames.pop() if self._job.scores else {}
        made = Provenance(self._job.source.origin(outcome.n).path, inputs, outcome.device, outcome.scores)
        with device.stage("write"), contextlib.ExitStack() as renames:
            for sink, frame in zip(self._job.sinks, frames, strict=True):
                if isinstance(sink, VideoSink):
                    outcome.video_frames[sink.role] = sink.convert(frame, device)
                    continue
                path = sink.path(outcome.n)
                data, finished = sink.encode(path, frame, device), renames.enter_context(replacing(path))
                finished.write_bytes(data)
                assert self._job.journal
                self._job.journal.append(sink.role, path, finished, made)
