"""The package as it was first released, from git. Jobs learn from it and are measured against it."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

COMMIT = "1e3e15d"


@contextmanager
def first_release() -> Iterator[Path]:
    """A folder for PYTHONPATH, which holds address_align."""
    archive = subprocess.check_output(["git", "archive", COMMIT, "pipeline"], cwd=Path(__file__).parents[1])
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield Path(folder, "pipeline")
