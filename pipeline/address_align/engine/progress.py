"""One progress bar a stage, or one plain line where stderr is no terminal."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

_BAR = "{desc:<18}{percentage:3.0f}%|{bar:30}| {elapsed}{postfix}"


def _in_words(counts: dict[str, float]) -> str:
    return ", ".join(name if count is True else f"{count:,} {name}" for name, count in counts.items()).replace("_", " ")


class Progress:
    def __init__(self, is_silent: bool = False) -> None:
        self.is_silent = is_silent
        self.stages: dict[str, dict[str, float]] = {}
        self._bar = tqdm(total=0, disable=True)

    @property
    def current(self) -> str:
        return next(reversed(self.stages), "first")

    @contextmanager
    def stage(self, name: str, plans: int) -> Iterator[dict[str, float]]:
        """The block fills in the stage's counts."""
        if self.is_silent:
            yield {}
            return
        started = time.perf_counter()
        counts = self.stages.setdefault(name, {})
        is_plain = not sys.stderr.isatty()
        with tqdm(desc=name, total=plans, bar_format=_BAR, disable=is_plain) as self._bar:
            yield counts
            summary = _in_words(counts)
            self._bar.set_postfix_str(summary, refresh=False)
            self._bar.update(self._bar.total - self._bar.n)
        counts["seconds"] = round(time.perf_counter() - started, 2)
        if is_plain:
            print(f"{name}: {summary} ({counts['seconds']:.1f} s)", file=sys.stderr, flush=True)

    def advance(self, share_of_plan: float) -> None:
        """A stage may have more plans than were foreseen, so only its end fills the bar."""
        if self._bar.n + share_of_plan < self._bar.total:
            self._bar.update(share_of_plan)
