"""The package as it was at an earlier commit, from git. Jobs learn from it and are measured against it."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FIRST_RELEASE = "1e3e15d"


@contextmanager
def package_at(commit: str) -> Iterator[Path]:
    """A folder for PYTHONPATH, which holds address_align."""
    archive = subprocess.check_output(["git", "archive", commit, "pipeline"], cwd=Path(__file__).parents[1])
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield Path(folder, "pipeline")
