"""Short names for all that a piece of work depends on, so that stale work is never reused."""

from functools import cache
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path

_PACKAGE = Path(__file__).parent


def fingerprint(*parts: object) -> str:
    digest = blake2b(digest_size=8)
    for part in parts:
        content = part if isinstance(part, bytes) else repr(part).encode()
        digest.update(len(content).to_bytes(8) + content)
    return digest.hexdigest()


@cache
def code_fingerprint() -> str:
    """From the files themselves: two installs from git can differ and have one version."""
    files = sorted([*_PACKAGE.rglob("*.py"), *_PACKAGE.glob("parsing/data/*.*")])
    libraries = map(version, ("opencc", "cn2an"))
    return fingerprint(*(file.read_bytes() for file in files), *libraries)
