"""Shares a job among a Dask cluster's workers. They get the names of frames, never pixels, so all must see one disk."""

import asyncio
import contextlib
import dataclasses
import functools
import io
import logging
import os
import pickle
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

from warpcli import __version__
from warpcli.errors import ClusterError
from warpcli.io.files import write_file
from warpcli.io.listings import Slot, VideoSlots
from warpcli.io.video import Video
from warpcli.run import auto
from warpcli.run.job import Job, Outcome
from warpcli.run.outputs import Names
from warpcli.run.scheduler import Scheduler

_CONNECT_S = 5
_WORKERLESS_S = 30  # long enough for a nanny to restart the last worker
# A part is what is lost with a worker. A video's are longer, since each begins with a seek.
_LONGEST_PART, _LONGEST_VIDEO_PART = 16, 256


def run(address: str, job: Job, device: str, indices: Sequence[int], keep_going: bool) -> Generator[Outcome]:
    """Like `Scheduler.run`, on the workers of the Dask scheduler at `address`."""
    with _connect(address) as client, _minding_the_scheduler(address):
        threads = _check_workers(client, address, job, indices)
        # As a task's result, the job reaches each worker once, and is made again if a worker is lost.
        packed = client.submit(bytes, _pack(job), pure=False)
        if device == "auto":
            device = _result(client, address, client.submit(_choose, packed, indices, threads, pure=False))
        longest = _LONGEST_VIDEO_PART if any(listing.video for listing in job.listings) else _LONGEST_PART
        # Each part of a recurrence would have to walk all the way from its start.
        length = len(indices) if job.recurrence else max(1, min(longest, len(indices) // (4 * threads)))
        parts = [indices[start : start + length] for start in range(0, len(indices), length)]
        futures = client.map(_run_part, parts, packed=packed, device=device, keep_going=keep_going, pure=False)
        try:
            for future in futures:
                yield from _result(client, address, future)
        finally:
            with contextlib.suppress(Exception):
                client.cancel(futures)


class _Packer(pickle.Pickler):
    """Makes every path absolute, since a worker has a working folder of its own."""

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, Slot):
            return Slot, tuple(thing._replace(path=_absolute(thing.path)))
        if isinstance(thing, Video | VideoSlots | Names):
            fields = {field.name: getattr(thing, field.name) for field in dataclasses.fields(thing)}
            fields |= {name: _absolute(fields[name]) for name in ("path", "folder") if fields.get(name)}
            return type(thing), tuple(fields.values())
        return NotImplemented


def _absolute(path: str) -> str:
    return str(Path(path).absolute())


def _pack(job: Job) -> bytes:
    _ = job.journal  # so that it is found here, where its folder has a meaning
    _Packer(file := io.BytesIO()).dump(job)
    return file.getvalue()


_unpack = functools.lru_cache(maxsize=1)(pickle.loads)


def _choose(packed: bytes, indices: Sequence[int], threads: int) -> str:
    return auto.choose(_unpack(packed), indices[0], len(indices), threads)


def _run_part(indices: Sequence[int], packed: bytes, device: str, keep_going: bool) -> list[Outcome]:
    with contextlib.closing(Scheduler(_unpack(packed), device)) as scheduler:
        return scheduler.run_part(indices, keep_going)


@contextlib.contextmanager
def _connect(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise ClusterError(
            "--scheduler needs the cluster extra: pip install '.[cluster]' in warpcli's folder"
        ) from None
    # Their logs would repeat each error, with a traceback.
    for name in ("distributed", "distributed.client", "tornado", "tornado.application", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    try:
        asyncio.run(asyncio.wait_for(_greet(address), _CONNECT_S))
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError, KeyError) as error:
        cause = f" ({error})" if str(error) else ""
        raise ClusterError(f"{address}: no Dask scheduler answers there{cause}. Check the address") from None
    try:
        yield client
    finally:
        with contextlib.suppress(Exception):
            client.close(timeout=_CONNECT_S)


def _answers(address: str) -> bool:
    try:
        asyncio.run(asyncio.wait_for(_greet(address), _CONNECT_S))
    except OSError:
        return False
    return True


async def _greet(address: str) -> None:
    """The client's own timeout does not cover a port that accepts a connection and then says nothing."""
    from distributed import Security
    from distributed.comm import connect

    await (await connect(address, **Security().get_connection_args("client"))).close()


def _check_workers(client: Any, address: str, job: Job, indices: Sequence[int]) -> int:
    """Returns how many threads they have."""

    def inspect(paths: list[str]) -> tuple[str, list[str]]:  # nested, so that it is sent whole and not by name
        try:
            from warpcli import __version__ as version
        except ImportError as error:
            version = str(error)
        return version, [path for path in paths if not os.access(path, os.R_OK)]

    try:
        client.wait_for_workers(1, timeout=_CONNECT_S)
    except TimeoutError:
        raise ClusterError(f"{address}: the scheduler has no workers. Start one with dask worker {address}") from None
    paths = [_absolute(slot.path) for n in (indices[0], indices[-1]) for slot in job.origins(n).values()]
    with contextlib.ExitStack() as stack:
        # A folder of the same name on a worker's own disk would swallow its outputs.
        for folder in {Path(path).absolute().parent for path, _ in job.paths(indices[-1:])}:
            paths.append(str(token := folder / f".warpcli-{os.urandom(8).hex()}.token"))
            write_file(token, b"")
            stack.callback(token.unlink)
        try:
            answers = client.run(inspect, paths)
        except Exception as error:
            raise ClusterError(f"{address}: a worker cannot run warpcli ({error!r}). Install it on each") from None
    for name, (version, unseen) in answers.items():
        if version != __version__:
            raise ClusterError(f"worker {name} lacks warpcli {__version__} (found: {version}). Install it on each")
        if unseen:
            path = Path(unseen[0]).parent if unseen[0].endswith(".token") else unseen[0]
            raise ClusterError(f"{path}: worker {name} cannot see this. All must share the files, under one path")
    return sum(client.nthreads().values()) or 1


def _result(client: Any, address: str, future: Any) -> Any:
    last_seen = time.monotonic()
    while True:
        with contextlib.suppress(TimeoutError):
            return future.result(timeout=1)
        if client.status != "running":
            raise CancelledError
        if client.nthreads(callback_timeout=_WORKERLESS_S):
            last_seen = time.monotonic()
        elif time.monotonic() - last_seen > _WORKERLESS_S:
            raise ClusterError(f"{address}: every worker has gone. Start some, and add --resume")


@contextlib.contextmanager
def _minding_the_scheduler(address: str) -> Iterator[None]:
    """When its scheduler dies, a client fails in many ways, according to what it was doing."""
    from distributed import KilledWorker

    try:
        yield
    except KilledWorker:
        problem = "one range of frames killed several workers. Give them more memory, and add --resume"
        raise ClusterError(problem) from None
    except (Exception, asyncio.CancelledError) as error:
        if isinstance(error, CancelledError | asyncio.CancelledError | TimeoutError) or not _answers(address):
            raise ClusterError(f"{address}: the scheduler was lost. Start it again, and add --resume") from None
        raise
