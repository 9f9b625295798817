"""Shares a job among a Dask cluster's workers. They get the names of frames, never pixels, so all must see one disk."""

import asyncio
import contextlib
import dataclasses
import logging
import os
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

from warpcli import __version__
from warpcli.errors import ClusterError
from warpcli.io.files import write_file
from warpcli.ops.jit.kernel import ceil_div
from warpcli.pipeline import device, worker
from warpcli.pipeline.frame import Task
from warpcli.pipeline.timings import FrameRecord
from warpcli.pipeline.worker import Job

_CONNECT_S = 5
_WORKERLESS_S = 30  # long enough for a nanny to restart the last worker
_LONGEST_RANGE = 16  # frames; what is lost with a worker, and what keeps the scheduler's cost per frame small


def process(address: str, job: Job, tasks: Sequence[Task]) -> Generator[FrameRecord]:
    """Like `worker.process`, on the workers of the scheduler at `address`."""
    job = dataclasses.replace(
        job, clips={role: dataclasses.replace(c, path=_absolute(c.path)) for role, c in job.clips.items()}
    )
    remote, local = [_for_any_folder(task) for task in tasks], (task for task in tasks if not task.silent)
    with _connect(address) as client:
        threads = _check_workers(client, address, remote)
        if job.device == "auto":
            choice = client.submit(device.choose, job, remote[:: max(1, threads)], 1, pure=False)
            job = dataclasses.replace(job, device=_result(client, address, choice))
        futures = [client.submit(_process_range, job, part, pure=False) for part in _ranges(job, remote, threads)]
        try:
            for future in futures:
                for record in _result(client, address, future):
                    yield dataclasses.replace(record, task=next(local))
        finally:
            with contextlib.suppress(OSError, RuntimeError):
                client.cancel(futures)


def _absolute(path: str) -> str:
    return str(Path(path).absolute())


def _for_any_folder(task: Task) -> Task:
    inputs = {role: item._replace(path=_absolute(item.path)) for role, item in task.inputs.items()}
    return task._replace(inputs=inputs, outputs={role: _absolute(path) for role, path in task.outputs.items()})


def _ranges(job: Job, tasks: list[Task], threads: int) -> Iterator[list[Task]]:
    # A video is decoded from its start for each range, so those are as few as will keep every thread busy.
    length = ceil_div(len(tasks), threads) if job.clips else max(1, min(_LONGEST_RANGE, len(tasks) // (4 * threads)))
    for start in range(0, len(tasks), length):
        lead_in = [task._replace(silent=True) for task in tasks[:start]] if job.step.ordered else []
        yield lead_in + tasks[start : start + length]


def _process_range(job: Job, tasks: list[Task]) -> list[FrameRecord]:
    return list(worker.process(job, tasks, threads=1))


@contextlib.contextmanager
def _connect(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise ClusterError(
            "--scheduler needs the cluster extra: pip install '.[cluster]' in warpcli's folder"
        ) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its log would repeat each error, with a traceback
    try:
        asyncio.run(asyncio.wait_for(_greet(address), _CONNECT_S))
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError, KeyError) as error:
        cause = f" ({error})" if str(error) else ""
        raise ClusterError(f"{address}: no Dask scheduler answers there{cause}. Check the address") from None
    with contextlib.closing(client):
        yield client


async def _greet(address: str) -> None:
    """The client's own timeout does not cover a port that accepts a connection and then says nothing."""
    from distributed import Security
    from distributed.comm import connect

    await (await connect(address, **Security().get_connection_args("client"))).close()


def _check_workers(client: Any, address: str, tasks: Sequence[Task]) -> int:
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
    paths = [item.path for task in (tasks[0], tasks[-1]) for item in task.inputs.values()]
    with contextlib.ExitStack() as stack:
        # A folder of the same name on a worker's own disk would swallow its outputs.
        for folder in {Path(path).parent for path in tasks[-1].outputs.values() if Path(path).parent.is_dir()}:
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
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    last_seen = time.monotonic()
    try:
        while True:
            with contextlib.suppress(TimeoutError):
                return future.result(timeout=1)
            if client.status != "running":
                raise CancelledError
            if client.nthreads(callback_timeout=_WORKERLESS_S):
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > _WORKERLESS_S:
                raise ClusterError(f"{address}: every worker has gone. Start some, and add --resume")
    except KilledWorker:
        raise ClusterError(
            "one range of frames killed several workers. Give them more memory, and add --resume"
        ) from None
    except (CancelledError, TimeoutError, ConnectionError, CommClosedError):
        raise ClusterError(f"{address}: the scheduler was lost. Start it again, and add --resume") from None
