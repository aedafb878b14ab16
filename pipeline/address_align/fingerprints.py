"""Short names for all that a piece of work depends on, so that stale work is never reused."""

import ast
from functools import cache
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path

_PACKAGE = Path(__file__).parent
# All the code on which stored parses, keys and scores depend.
_MATCHING_CODE = (
    "arrays.py", "strings.py", "parsing/*.py", "matching/*.py", "stages/blocking/*.py", "stages/parse.py",
    "stages/index.py", "stages/extras.py", "stages/learning.py", "stages/write.py",
)  # fmt: skip


def fingerprint(*parts: object) -> str:
    digest = blake2b(digest_size=8)
    for part in parts:
        content = part if isinstance(part, bytes) else repr(part).encode()
        digest.update(len(content).to_bytes(8) + content)
    return digest.hexdigest()


def without_comments(source: bytes) -> str:
    """Nor with docstrings, blank lines or line breaks."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.dump(tree, annotate_fields=False)


def _data_and_libraries() -> list[bytes | str]:
    files = sorted(file for file in _PACKAGE.glob("parsing/data/*.*") if file.suffix != ".md")
    return [*(file.read_bytes() for file in files), *map(version, ("opencc", "cn2an"))]


@cache
def code_fingerprint() -> str:
    """For checkpoints. It is from the files themselves: two installs from git can differ and have one version."""
    return fingerprint(*(file.read_bytes() for file in sorted(_PACKAGE.rglob("*.py"))), *_data_and_libraries())


@cache
def matching_fingerprint() -> str:
    """For what a register stores. It lasts through any change that cannot change a parse or a score."""
    files = sorted(file for pattern in _MATCHING_CODE for file in _PACKAGE.glob(pattern))
    return fingerprint(*(without_comments(file.read_bytes()) for file in files), *_data_and_libraries())
