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
    job: Job, indices: Sequence[int], device: str, keep_going: bool, at_once: int | None
) -> Iterator[Iterator[Outcome]]:
    cores = min(at_once or usable_cores(), max(usable_cores(), MOST_THREADS))
    # A video's frames pass through one decoder or encoder, and each process would have to start a GPU, or torch.
    has_video = job.videos or any(listing.video for listing in job.listings)
    # And what outputs share would be made again in each process.
    if 1 < cores <= len(indices) and device == "cpu" and default_cpu() and not (has_video or job.spans_time):
        from warpcli.run.processes import Processes

        with contextlib.closing(Processes(job, cores, keep_going)) as processes:
            if processes.workers:
                yield processes.run(indices)
                return
    # With fewer outputs than cores, the spare cores go to the kernels.
    threads = cores if job.recurrence else min(cores, len(indices))
    with contextlib.closing(Scheduler(job, device, threads, kernel_threads=cores // threads)) as scheduler:
        yield scheduler.run(indices)
