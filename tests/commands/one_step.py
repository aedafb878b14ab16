"""For the scripts that tests run in processes of their own: one step that only calls a function."""

import tempfile

import pyarrow as pa

from address_align.engine.start import start_job
from address_align.engine.tables import read_by
from address_align.location import Location
from address_align.matching.model import Model
from address_align.settings import Settings
from address_align.stages.stage import stage
from address_align.store.workspace import workspace


def run_step(function, partitions, tool=None):
    rows = pa.table({"number": [1]})
    declared = stage(reads=[rows.schema], writes=[rows.schema])(lambda rows, **_: function() or rows)
    with (
        tempfile.TemporaryDirectory() as folder,
        workspace(Location.of(folder) / "out") as work,
        start_job(work, Model.load(), Settings(device="cpu"), []) as job,
    ):
        job.run(declared, read_by(rows.schema, [lambda: rows] * partitions), tool=tool)
