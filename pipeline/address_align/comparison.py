"""Two addresses compared in this process, without Ray."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import pyarrow as pa

from address_align.address.parser import parse, status
from address_align.address.parts import MatchLevel
from address_align.address.rules import REASONS, RULE_NAMES, Rule
from address_align.errors import InputError
from address_align.scoring.decision import RELATIONS, Scorer
from address_align.scoring.model import Model, read_manifest
from address_align.scoring.screen import screen_texts
from address_align.settings import load_settings


@dataclass(frozen=True)
class Comparison:
    score: float
    """The probability that the two are the same place."""
    relation: str
    """same, related or different."""
    decided_by: str
    """The rule that decided, or `model`."""
    reason: str
    a: dict[str, str]
    b: dict[str, str]
    """The parts found in each address."""


@lru_cache(maxsize=4)
def _scorer(folder: str | None, weights: str, threshold: float, manifest: str) -> Scorer:
    """`manifest` is only part of the key, so that a model which was trained again is loaded again."""
    return Scorer(Model.load(folder, weights), threshold)


def _parts(text: str | None, level: MatchLevel) -> dict[str, str]:
    parts = parse(text)
    found = {"address": parts.address, "status": status(text, parts, level)} | parts.shown()
    return {name: value for name, value in found.items() if value}


def compare(
    a: str | None,
    b: str | None,
    *,
    level: MatchLevel | None = None,
    threshold: float | None = None,
    model: str | Path | None = None,
    weights: str | None = None,
    config: str | Path | None = None,
) -> Comparison:
    """Decide whether two addresses are one place, as `dedupe` decides a pair."""
    settings = load_settings(config, level=level, threshold=threshold, model=model, weights=weights)
    try:
        a, b = pa.array([a, b], pa.string(), from_pandas=True).to_pylist()
    except (pa.ArrowException, UnicodeError):
        raise InputError(f"Addresses must be Unicode text, not {a!r} and {b!r}.") from None
    manifest = "" if settings.model is None else read_manifest(Path(settings.model).expanduser()).model_dump_json()
    scorer = _scorer(settings.model, settings.weights, settings.threshold, manifest)
    (verdict,) = scorer(screen_texts([a], [b], settings.level)).to_pylist()
    rule = Rule(verdict["rule"])
    parsed = [_parts(text, settings.level) for text in (a, b)]
    return Comparison(verdict["score"], RELATIONS[verdict["relation"]], RULE_NAMES[rule], REASONS[rule], *parsed)
