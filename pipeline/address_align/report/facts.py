"""What the page shows. Every list has a limit, and so has the page."""

from collections import Counter
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.inputs.columns import AddressColumns
from address_align.location import Location
from address_align.matching.rules import REASONS, RULE_NAMES, WEIGHED_BY
from address_align.parsing.normalise import fold
from address_align.report.changes import canonical_addresses, change_facts, former_ids, readable_state
from address_align.report.doubts import IS_RULING, doubt, ruling_keys
from address_align.report.entities import entity_facts
from address_align.report.rulings import ruling_facts
from address_align.report.sites import largest_sites
from address_align.report.spot_check import SAMPLES, draw
from address_align.report.tables import Least, Row, batches, dataset, first_rows
from address_align.stages.evidence import KEPT_APART
from address_align.store.folder import SUGGESTED

_MOST_DOUBTFUL = 300
_MOST_VAGUE = 30
_MOST_TOO_LONG = 100
_MOST_SUGGESTIONS = 1_000
_VAGUE_ROWS_READ = 20_000
_SIZE_STEPS = np.array([1, 2, 3, 4, 6, 11, 21, 51, 101, 1001])
_SCORE_BARS = 10
_OF_A_SAMPLE = ("a", "b", "name_a", "name_b", "metres", "sample", "sample_of")
_CHINESE_CHARACTERS = range(0x2E80, 0xA000)


def _sizes(folder: Location, entities: int) -> list[tuple[str, int]]:
    counts = np.zeros(len(_SIZE_STEPS), np.int64)
    for some in batches(folder, "entities", ["size"], pc.field("size") > 1):
        counts += np.bincount(np.digitize(some["size"].to_numpy(), _SIZE_STEPS) - 1, minlength=len(counts))
    counts[0] = entities - counts.sum()
    ends = zip(_SIZE_STEPS[:-1], _SIZE_STEPS[1:] - 1, strict=True)
    labels = [f"{low}" if low == high else f"{low}–{high}" for low, high in ends]
    return list(zip([*labels, f"{_SIZE_STEPS[-1]}+"], counts.tolist(), strict=True))


def _pair_facts(folder: Location, threshold: float) -> dict[str, Any]:
    rulings = dataset(folder, "pairs").to_table(filter=IS_RULING)
    scores = np.zeros(_SCORE_BARS, np.int64)
    doubtful = Least(_MOST_DOUBTFUL, lambda table: table["doubt"].to_numpy())
    open_pairs = 0
    for some in batches(folder, "pairs"):
        weighed = some.filter(pc.field("decided_by").isin(WEIGHED_BY))
        scores += np.histogram(weighed["score"], _SCORE_BARS, (0, 1))[0]
        doubts = doubt(some, threshold, rulings)
        if len(doubtful.table):  # Rows at several points give one pair many times.
            doubts[np.isin(ruling_keys(some), ruling_keys(doubtful.table))] = np.inf
        doubtful.add(some.append_column("doubt", [doubts]).filter(np.isfinite(doubts)))
        open_pairs += int(np.isfinite(doubts).sum())
    return {
        "scores": scores.tolist(),
        "doubtful": doubtful.rows(),
        "open_pairs": open_pairs,
    }


def _vague(folder: Location, settings: dict[str, Any], rows: int) -> list[tuple[str, int]]:
    """The commonest vague addresses, as `entities` has them: `records` still names the recipients."""
    columns = AddressColumns(settings["address_column"], None)
    status, entity, canonical = (settings["column_prefix"] + n for n in ("address_status", "entity_id", "is_canonical"))
    counts = Counter[str]()
    entity_of: dict[str, str] = {}
    for some in batches(folder, "records", [*columns.names, status, entity, canonical]):
        if counts.total() >= rows:
            break
        vague = some.filter(pc.equal(some[status], "vague"))[: rows - counts.total()]
        counts.update(columns.addresses(vague).to_pylist())
        leaders = vague.filter(vague[canonical])
        entity_of |= dict(zip(columns.addresses(leaders).to_pylist(), leaders[entity].to_pylist(), strict=True))
    commonest = [(entity_of[text], count) for text, count in counts.most_common(_MOST_VAGUE) if text in entity_of]
    addresses = canonical_addresses(folder, {entity_id for entity_id, _ in commonest})
    return [(addresses[entity_id] or "", count) for entity_id, count in commonest]


def _too_long(folder: Location, settings: dict[str, Any]) -> list[Row]:
    """Where they are, and not their text, from which no contact details were taken out."""
    columns = AddressColumns(settings["address_column"], None)
    status = settings["column_prefix"] + "address_status"
    found = []
    rows_before = 0
    for some in batches(folder, "records", [*columns.names, status]):
        rows = np.flatnonzero(pc.equal(some[status], "too_long"))[:_MOST_TOO_LONG]
        lengths = pc.utf8_length(columns.addresses(some.take(rows)))
        found.append(pa.table({"row": rows_before + rows + 1, "length": lengths}))
        rows_before += len(some)
    return first_rows(found, _MOST_TOO_LONG)


def _sample(folder: Location, sample: str) -> list[Row]:
    pairs = draw(folder, sample)
    return pairs.select([name for name in _OF_A_SAMPLE if name in pairs.column_names]).to_pylist()


@cache
def _simplified() -> dict[str, str]:
    """What cleaning makes of single characters, so that the page's search can do the same to what is pasted."""
    characters = list(map(chr, _CHINESE_CHARACTERS))
    return {
        typed: cleaned for typed, cleaned in zip(characters, map(fold, characters), strict=True) if typed != cleaned
    }


def gather(folder: Location, run: dict[str, Any]) -> dict[str, Any]:
    settings = run["settings"]
    vague_read = min(run["statuses"]["vague"], _VAGUE_ROWS_READ)
    state = readable_state(folder, run)
    return {
        "run": {name: value for name, value in run.items() if name not in ("state", "format", "format_version")},
        "sizes": _sizes(folder, run["entities"]),
        **entity_facts(folder),
        "sites": largest_sites(folder) if settings.get("nested") else [],
        **_pair_facts(folder, settings["threshold"]),
        "vague": _vague(folder, settings, vague_read),
        "vague_read": vague_read,
        "too_long": _too_long(folder, settings) if run["statuses"]["too_long"] else [],
        "samples": {sample: _sample(folder, sample) for sample in SAMPLES},
        **ruling_facts(folder, run, state),
        "changes": change_facts(folder, state) if run["previous"] else [],
        "former_ids": former_ids(state) if state and (run["previous"] or "forgotten_at" in run) else [],
        "suggestions": first_rows(batches(folder, SUGGESTED), _MOST_SUGGESTIONS) if run.get(SUGGESTED) else [],
        "reasons": {RULE_NAMES[rule]: reason for rule, reason in REASONS.items()} | KEPT_APART,
        "simplified": _simplified(),
    }
