"""The package as it was at an earlier commit, from git. Jobs learn from it and are measured against it."""

import compileall
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

FIRST_RELEASE = "1e3e15d"
_CLONE = Path(__file__).parents[1]


@contextmanager
def package_at(commit: str) -> Iterator[Path]:
    """A folder for PYTHONPATH, which holds address_align."""
    archive = subprocess.check_output(["git", "archive", commit, "pipeline"], cwd=_CLONE)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield Path(folder, "pipeline")


@contextmanager
def packages_to_time(commit: str | None) -> Iterator[dict[str, Path]]:
    """This code and that commit, by name. Both are compiled, as an installed package is."""
    packages = {"this code": _CLONE / "pipeline"}
    with ExitStack() as stack:
        if commit:
            packages[commit] = stack.enter_context(package_at(commit))
        for package in packages.values():
            compileall.compile_dir(package, quiet=1)
        yield packages
