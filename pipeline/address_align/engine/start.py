"""Choosing the engine for a run, and starting its job."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from address_align.engine.job import LargeJob
from address_align.engine.local_engine import LocalEngine
from address_align.engine.runtime import cluster_address, ensure_ray, is_running
from address_align.errors import AlignError
from address_align.inputs.source import Source
from address_align.matching.model import Model
from address_align.settings import Settings
from address_align.store.parts import DamagedPart
from address_align.store.workspace import Workspace

MOST_LOCAL_ROWS = 100_000  # These are done in about the time that Ray needs to start and to warm its workers.


def needs_ray(settings: Settings, rows: int) -> bool:
    if settings.engine != "auto":
        return settings.engine == "ray"
    is_named = settings.ray_address is not None or cluster_address(None) is not None
    return is_running() or is_named or settings.device == "cuda" or rows > MOST_LOCAL_ROWS


@contextmanager
def _job_on_ray(work: Workspace, model: Model, settings: Settings, rows: int, searches: bool) -> Iterator[LargeJob]:
    ensure_ray(settings.ray_address, settings.workers)
    # Only now, since Ray reads its environment when it is imported.
    from ray.exceptions import RayError

    from address_align.engine.gpus import choose_devices
    from address_align.engine.ray_engine import RayEngine
    from address_align.engine.ray_settings import explained

    job = LargeJob(RayEngine(settings.workers), work, model, settings, rows)
    try:
        job.devices = choose_devices(settings, model, searches)
        yield job
    except RayError as error:
        raise explained(error, job.progress.current) from error


@contextmanager
def start_job(
    work: Workspace,
    model: Model,
    settings: Settings,
    sources: Sequence[Source],
    searches: bool = True,
    stored_rows: int = 0,
) -> Iterator[LargeJob]:
    """`searches` is false for a command that has no use for FAISS. `stored_rows` are worked on beside the sources."""
    rows = sum(source.rows for source in sources) + stored_rows
    try:
        if needs_ray(settings, rows):
            with _job_on_ray(work, model, settings, rows, searches) as job:
                yield job
        else:
            yield LargeJob(LocalEngine(), work, model, settings, rows)
    except DamagedPart as error:
        work.is_spent = True
        raise AlignError(
            f"The work file {error} is missing or damaged. Run again. On a cluster, all nodes must share --output."
        ) from None
    finally:  # A changed input is also the true cause of any failure to read it.
        for source in sources:
            source.confirm_unchanged()
    work.confirm_lock()
