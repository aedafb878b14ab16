"""One progress bar a stage, or one plain line where stderr is no terminal."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

_BAR = "{desc:<12}{percentage:3.0f}%|{bar:30}| {elapsed}{postfix}"


class Progress:
    def __init__(self) -> None:
        self.stages: dict[str, dict[str, float]] = {}
        self._bar = tqdm(total=0, disable=True)

    @contextmanager
    def stage(self, name: str, steps: int) -> Iterator[dict[str, float]]:
        """The block fills in the stage's counts."""
        started, counts = time.perf_counter(), self.stages.setdefault(name, {})
        plain = not sys.stderr.isatty()
        with tqdm(desc=name, total=max(steps, 1), bar_format=_BAR, disable=plain) as self._bar:
            yield counts
            summary = ", ".join(f"{n:,} " * (n is not True) + what.replace("_", " ") for what, n in counts.items())
            self._bar.set_postfix_str(summary, refresh=False)
            self._bar.update(self._bar.total - self._bar.n)
        counts["seconds"] = round(time.perf_counter() - started, 2)
        if plain:
            print(f"{name}: {summary} ({counts['seconds']:.1f} s)", file=sys.stderr, flush=True)

    def step(self) -> None:
        """Ray may cut a stage into more blocks than were foreseen, so only the stage's end fills the bar."""
        if self._bar.n + 1 < self._bar.total:
            self._bar.update()
