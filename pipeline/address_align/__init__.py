"""Find which rows of a table of Chinese addresses are one place. What is not named here is internal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from address_align.errors import AlignError, InputError

if TYPE_CHECKING:
    from address_align.api import dedupe, link, parse
    from address_align.comparison import Comparison, compare
    from address_align.explanation import Explanation
    from address_align.result import LinkResult, Result

__all__ = [
    "AlignError",
    "Comparison",
    "Explanation",
    "InputError",
    "LinkResult",
    "Result",
    "compare",
    "dedupe",
    "link",
    "parse",
]

_HOMES = {
    "dedupe": "api", "link": "api", "parse": "api", "compare": "comparison", "Comparison": "comparison",
    "Explanation": "explanation", "Result": "result", "LinkResult": "result",
}  # fmt: skip


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    # Imported on first use, since every Ray worker and `align --help` import this package.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
