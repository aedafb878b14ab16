"""From rows to spellings (distinct cleaned texts) to places (spellings with one key)."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.address.places import parse_places
from address_align.address.rules import Rule
from address_align.arrays import rank_in_run, starts_of_runs
from address_align.settings import Settings


def parse_rows(rows: pa.Table, row_keys: np.ndarray, settings: Settings) -> pa.Table:
    """A parsed row for each distinct text, with the numbers of its `rows`.

    A row that may not merge gets a parsed row to itself, under its own key.
    """
    encoded = rows["text"].combine_chunks().dictionary_encode()
    parsed = parse_places(encoded.dictionary.to_pylist(), settings.level)
    texts, numbers = encoded.indices.to_numpy(), rows["row"].to_numpy()
    merges = pc.is_in(parsed["status"], pa.array(["ok", "vague"] if settings.merge_equal_vague else ["ok"])).to_numpy()
    keys = np.where(merges[texts], parsed["key"].to_numpy()[texts], row_keys[numbers])
    order = np.lexsort((keys, texts))
    firsts = np.flatnonzero(starts_of_runs(texts[order], keys[order]))
    members = pa.ListArray.from_arrays(np.append(firsts, len(order)).astype(np.int32), numbers[order])
    return parsed.take(texts[order][firsts]).set_column(0, "key", [keys[order][firsts]]).append_column("rows", members)


def counted(parsed: pa.Table) -> pa.Table:
    return parsed.drop_columns("rows").append_column("count", pc.list_value_length(parsed["rows"]))


def collapse(parsed: pa.Table) -> pa.Table:
    """Each spelling of some whole places once, sorted by place. The one that `leads` stands for its place."""
    parsed = parsed.take(np.lexsort((parsed["spelling"].to_numpy(), parsed["key"].to_numpy())))
    keys, spellings = parsed["key"].to_numpy(), parsed["spelling"].to_numpy()
    firsts = np.flatnonzero(starts_of_runs(keys, spellings))
    counts = np.add.reduceat(parsed["count"].to_numpy().astype(np.int64), firsts)
    detail, length = parsed["detail"].to_numpy()[firsts], pc.utf8_length(parsed["address"]).to_numpy()[firsts]
    order = np.lexsort((-length, -counts, -detail, keys[firsts]))
    collapsed = parsed.drop_columns("count").take(firsts[order]).append_column("count", [counts[order]])
    return collapsed.append_column("leads", [starts_of_runs(keys[firsts])])


def equal_pairs(spellings: pa.Table) -> pa.Table:
    """The evidence for a collapse, as scored pairs: each other spelling beside its place's leader."""
    rank = rank_in_run(spellings["leads"].to_numpy())
    others = np.flatnonzero(rank)
    sides = {"a": others - rank[others], "b": others}
    columns = {
        f"{name}_{side}": spellings[name].take(rows) for side, rows in sides.items() for name in ("key", "address")
    }
    zeros = np.zeros(len(others), np.uint8)
    return pa.table(columns | {"rule": zeros + np.uint8(Rule.EQUAL), "score": zeros + 1.0, "relation": zeros})
