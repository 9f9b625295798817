"""Where a job's outputs are made: on threads, in processes, or on a Dask cluster."""

import contextlib
from collections.abc import Iterator, Sequence

from warpcli.ops.jit.cpu import default_cpu
from warpcli.run.job import Job, Outcome
from warpcli.run.scheduler import MOST_THREADS, Scheduler
from warpcli.threads import usable_cores


def on_cluster(
    address: str, job: Job, indices: Sequence[int], device: str, keep_going: bool
) -> contextlib.AbstractContextManager[Iterator[Outcome]]:
    from warpcli.run import cluster

    return contextlib.closing(cluster.run(address, job, device, indices, keep_going))


@contextlib.contextmanager
def on_this_machine(
    job: Job, indices: Sequence[int], device: str, keep_going: bool, at_once: int | None, may_fork: bool
) -> Iterator[Iterator[Outcome]]:
    cores = min(at_once or usable_cores(), max(usable_cores(), MOST_THREADS))
    # Threads must share a video's one decoder or encoder, and the work that neighbouring outputs have in common.
    shares_work = job.video_sinks or any(listing.video for listing in job.listings) or job.spans_time
    # Each process would have to start the GPU for itself, or torch where there is no compiler.
    if may_fork and 1 < cores <= len(indices) and not shares_work and device == "cpu" and default_cpu():
        from warpcli.run.processes import Processes

        with contextlib.closing(Processes(job, cores, keep_going)) as processes:
            if processes.workers:
                yield processes.run(indices)
                return
    # With fewer outputs than cores, the spare cores go to the kernels.
    threads = cores if job.recurrence else min(cores, len(indices))
    with contextlib.closing(Scheduler(job, device, threads, kernel_threads=cores // threads)) as scheduler:
        yield scheduler.run(indices)
