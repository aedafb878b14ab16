"""What the page shows, read from a result's tables a batch at a time. Every list has a limit, and so has the page."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from address_align.inputs.columns import AddressColumns
from address_align.location import Location
from address_align.matching.rules import WEIGHED_BY
from address_align.parsing.schema import MAX_LENGTH

_ENTITIES, _MEMBERS, _DOUBTFUL, _CHANGES, _VAGUE = 100, 12, 300, 200, 30
_VAGUE_ROWS_READ = 20_000
_SIZE_STEPS = np.array([1, 2, 3, 4, 6, 11, 21, 51, 101, 1001])
_SCORE_BARS = 20


def _table(folder: Location, name: str) -> ds.Dataset:
    return ds.dataset((folder / name).path, filesystem=folder.filesystem)


def _batches(table: ds.Dataset, columns: list[str] | None = None, only: Any = None) -> Iterator[pa.Table]:
    for batch in table.to_batches(columns=columns, filter=only, fragment_readahead=1):
        yield pa.Table.from_batches([batch])


def _least(kept: pa.Table | None, more: pa.Table, count: int, rank: Callable[[pa.Table], np.ndarray]) -> pa.Table:
    table = more if kept is None else pa.concat_tables([kept, more])
    return table.take(np.argsort(rank(table), kind="stable")[:count])


def _rows(table: pa.Table | None) -> list[dict[str, Any]]:
    def short(value: Any) -> Any:
        return value[:MAX_LENGTH] if isinstance(value, str) else value

    return [{name: short(value) for name, value in row.items()} for row in (table.to_pylist() if table else [])]


def doubt(pairs: pa.Table, threshold: float) -> np.ndarray:
    """Lower for a pair that a person's ruling would help more: near the threshold, or `same` and yet kept apart."""
    distance = np.abs(pairs["score"].to_numpy() - threshold)
    apart = pc.is_in(pairs["kept_apart"], pa.array(["ambiguous", "conflict", "weak_link"])).to_numpy()
    by_model = pc.and_(pc.is_in(pairs["decided_by"], pa.array(WEIGHED_BY)), pc.is_null(pairs["kept_apart"])).to_numpy()
    return np.select([apart, by_model], [np.minimum(distance, 0.1), distance], np.inf)


def _entities(folder: Location, run: dict[str, Any]) -> dict[str, Any]:
    largest = weakest = None
    sizes = np.zeros(len(_SIZE_STEPS), np.int64)
    columns = ["entity_id", "size", "canonical_address", "weakest_score"]
    columns += ["canonical_name"] if run["settings"].get("name_column") else []
    for some in _batches(_table(folder, "entities"), columns, pc.field("size") > 1):
        sizes += np.bincount(np.digitize(some["size"].to_numpy(), _SIZE_STEPS) - 1, minlength=len(sizes))
        largest = _least(largest, some, _ENTITIES, lambda table: -table["size"].to_numpy())
        weak = some.filter(pc.field("weakest_score") < 1)
        weakest = _least(weakest, weak, _ENTITIES, lambda table: table["weakest_score"].to_numpy())
    sizes[0] = run["entities"] - sizes.sum()
    ends = zip(_SIZE_STEPS[:-1], _SIZE_STEPS[1:] - 1, strict=True)
    labels = [*(f"{low}" if low == high else f"{low}–{high}" for low, high in ends), f"{_SIZE_STEPS[-1]}+"]
    return {
        "sizes": list(zip(labels, sizes.tolist(), strict=True)),
        "largest": _rows(largest),
        "weakest": _rows(weakest),
    }


def _with_name(pair: dict[str, Any], side: str) -> str:
    """As `withName` in page.js writes it."""
    return " · ".join(filter(None, (pair.get(f"name_{side}"), pair[side])))


def _pairs(folder: Location, threshold: float, shown: list[str]) -> dict[str, Any]:
    scores, doubtful = np.zeros(_SCORE_BARS, np.int64), None
    members: dict[str, dict[str, float]] = defaultdict(dict)
    evidence: dict[str, str | None] = {}  # of each entity's weakest pair
    inside = pc.field("entity_id_a").isin(pa.array(shown, pa.string()))
    inside &= (pc.field("entity_id_a") == pc.field("entity_id_b")) & (pc.field("relation") == "same")
    for some in _batches(_table(folder, "pairs")):
        scores += np.histogram(some.filter(pc.field("decided_by").isin(WEIGHED_BY))["score"], _SCORE_BARS, (0, 1))[0]
        unsure = some.filter(np.isfinite(doubt(some, threshold)))
        doubtful = _least(doubtful, unsure, _DOUBTFUL, lambda table: doubt(table, threshold))
        for pair in _rows(some.filter(inside)):
            own = members[pair["entity_id_a"]]
            if pair["score"] < min(own.values(), default=1):
                evidence[pair["entity_id_a"]] = pair.get("evidence")
            for address in (_with_name(pair, "a"), _with_name(pair, "b")):
                own[address] = min(own.get(address, 1), pair["score"])
    weakest_first = {entity: sorted(own, key=own.__getitem__) for entity, own in members.items()}
    return {
        "scores": scores.tolist(),
        "doubtful": _rows(doubtful),
        "members": {
            entity: {"shown": own[:_MEMBERS], "count": len(own), "evidence": evidence.get(entity)}
            for entity, own in weakest_first.items()
        },
    }


def _canonical_addresses(folder: Location, ids: Iterable[str | None]) -> dict[str, str]:
    wanted = pc.field("entity_id").isin(pa.array(set(ids), pa.string()))
    found = _table(folder, "entities").to_table(["entity_id", "canonical_address"], wanted)
    return {row["entity_id"]: row["canonical_address"] for row in _rows(found)}


def _vague(folder: Location, settings: dict[str, Any], rows: int) -> list[tuple[str, int]]:
    """The commonest vague addresses, as `entities` has them: `records` still names the recipients."""
    columns = AddressColumns(settings["address_column"], None)
    status, entity, canonical = (settings["column_prefix"] + n for n in ("address_status", "entity_id", "is_canonical"))
    counts: Counter[str] = Counter()
    entity_of: dict[str, str] = {}
    for some in _batches(_table(folder, "records"), [*columns.names, status, entity, canonical]):
        if counts.total() >= rows:
            break
        vague = some.filter(pc.equal(some[status], "vague"))[: rows - counts.total()]
        counts.update(columns.addresses(vague).to_pylist())
        leaders = vague.filter(vague[canonical])
        entity_of |= dict(zip(columns.addresses(leaders).to_pylist(), leaders[entity].to_pylist(), strict=True))
    commonest = [(entity_of[text], count) for text, count in counts.most_common(_VAGUE) if text in entity_of]
    address = _canonical_addresses(folder, (entity_id for entity_id, _ in commonest))
    return [(address[entity_id] or "", count) for entity_id, count in commonest]


def _changes(folder: Location) -> list[dict[str, Any]]:
    table = _table(folder, "changes")
    kinds = ("merged", "split", "revived", "retired", "new")
    changes = _rows(pa.concat_tables(table.head(_CHANGES // 5, filter=pc.field("change") == kind) for kind in kinds))
    address = _canonical_addresses(folder, (row[side] for row in changes for side in ("entity_id", "other_entity_id")))
    return [row | {"address": address.get(row["entity_id"]) or address.get(row["other_entity_id"])} for row in changes]


def gather(folder: Location, run: dict[str, Any]) -> dict[str, Any]:
    entities, vague = _entities(folder, run), min(run["statuses"]["vague"], _VAGUE_ROWS_READ)
    shown = [entity["entity_id"] for entity in entities["largest"] + entities["weakest"]]
    return {
        "run": {name: value for name, value in run.items() if name not in ("state", "format", "format_version")},
        **entities,
        **_pairs(folder, run["settings"]["threshold"], shown),
        "vague": _vague(folder, run["settings"], vague),
        "vague_read": vague,
        "changes": _changes(folder) if run["previous"] else [],
    }
