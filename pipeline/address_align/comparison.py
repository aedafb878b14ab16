"""Two addresses compared in this process, without Ray."""

from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from address_align.commands.sources import Tables, synonyms_of
from address_align.errors import InputError
from address_align.matching.decision import Scorer
from address_align.matching.evidence import verdicts_by_part
from address_align.matching.extras import no_extras
from address_align.matching.levels import RELATIONS
from address_align.matching.lexicon import Lexicon
from address_align.matching.model import Model, read_manifest
from address_align.matching.rows import decide_rows
from address_align.matching.rules import REASONS, RULE_NAMES, Rule
from address_align.parsing.names import distinctive
from address_align.parsing.parser import Parser
from address_align.parsing.schema import PARTS, STATUSES, MatchLevel
from address_align.settings import Settings, load_settings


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
    evidence: dict[str, str] = field(default_factory=dict)
    """For each part that either address has: agrees, differs, or missing (on one side)."""
    how_common: dict[str, str] = field(default_factory=dict)
    """For the village, road or name that agrees: rare, usual or common, among addresses in general."""


@lru_cache(maxsize=4)
def _scorer(folder: str | None, weights: str, level: MatchLevel, threshold: float, manifest: str) -> Scorer:
    """`manifest` is only part of the key, so that a model which was trained again is loaded again."""
    return Scorer(Model.load(folder, weights), level, threshold)


@cache
def _bundled_lexicon() -> Lexicon:
    return Model.load().lexicon


def _shown(parsed: dict[str, Any]) -> dict[str, str]:
    found = {"address": parsed["address"], "status": STATUSES[parsed["status"]]}
    found |= {name: parsed[name] for name in (*PARTS, "remainder", "standard_address")}
    return {name: value for name, value in found.items() if value}


def _how_common(evidence: dict[str, str], a: dict[str, str], b: dict[str, str]) -> dict[str, str]:
    def words(side: dict[str, str], part: str) -> str:
        return (
            distinctive(f"{side.get('place', '')} {side.get('tenant', '')}") if part == "name" else side.get(part, "")
        )

    agreeing = [part for part in ("village", "road", "name") if evidence.get(part) == "agrees"]
    return {part: _bundled_lexicon().how_common(words(a, part), words(b, part)) for part in agreeing}


def compare_rows(
    texts: list[str], extras: pa.Table, settings: Settings, tables: Tables, boilerplate: tuple[str, ...] = ()
) -> tuple[Comparison, dict[str, Any]]:
    """Two rows with their EXTRAS. The second result is their row of `decide_rows`."""
    manifest = "" if settings.model is None else read_manifest(Path(settings.model).expanduser()).model_dump_json()
    scorer = _scorer(settings.model, settings.weights, settings.level, settings.threshold, manifest)
    parser = Parser(scorer.model.tagger, boilerplate, synonyms_of(settings, tables, scorer.model.parser))
    screen = scorer.model.screen(settings.level, settings.distance_tolerance)
    (verdict,) = decide_rows(texts, extras, parser, screen, scorer).to_pylist()
    rule = Rule(verdict["rule"])
    first, second = map(_shown, parser(texts, settings.level).table.to_pylist())
    evidence = verdicts_by_part(verdict["parts"])
    comparison = Comparison(
        score=verdict["score"],
        relation=RELATIONS[verdict["relation"]],
        decided_by=RULE_NAMES[rule],
        reason=REASONS[rule],
        a=first,
        b=second,
        evidence=evidence,
        how_common=_how_common(evidence, first, second),
    )
    return comparison, verdict


def compare(
    a: str | None,
    b: str | None,
    *,
    level: MatchLevel | None = None,
    threshold: float | None = None,
    model: str | Path | None = None,
    weights: str | None = None,
    config: str | Path | None = None,
    synonyms: Any = None,
) -> Comparison:
    """Decide whether two addresses are one place, as `dedupe` decides a pair whose words are rare in its table."""
    given = {"level": level, "threshold": threshold, "model": model, "weights": weights, "synonyms": synonyms}
    tables = Tables.taken_from(given, "synonyms")
    settings = load_settings(config, **given, nested=False)
    try:
        a, b = pa.array([a, b], pa.string(), from_pandas=True).to_pylist()
    except (pa.ArrowException, UnicodeError):
        raise InputError(f"Addresses must be Unicode text, not {a!r} and {b!r}.") from None
    return compare_rows([a or "", b or ""], no_extras(2), settings, tables)[0]
