"""From the rows of whole shards to the screened pairs that go on to be scored."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.address.rules import Rule, forbids_same
from address_align.arrays import digests, mix, starts_of_runs
from address_align.blocking.candidates import find_candidates
from address_align.scoring.screen import pair_table, verdicts
from address_align.settings import Settings

_NEAR_MISS = 0.9  # Pairs this alike are kept as evidence even when a rule parts them.
_NEVER_NEAR = (Rule.OTHER_CITY, Rule.WIDER_PLACE)


def screened_pairs(routed: pa.Table, settings: Settings, on_gpu: bool) -> pa.Table:
    found = find_candidates(routed, settings, on_gpu)
    keys = found.places["key"].to_numpy()
    in_order = keys[found.left] < keys[found.right]
    a, b = np.where(in_order, [found.left, found.right], [found.right, found.left])
    rules, states = verdicts(found.traits, a, b, settings.level)
    kept = ~forbids_same(rules) | ((found.similarity >= _NEAR_MISS) & ~np.isin(rules, _NEVER_NEAR))
    return pair_table(found.places, a[kept], b[kept], rules[kept], states[kept])


def with_text_hash(pairs: pa.Table) -> pa.Table:
    """Pairs that look the same to the model get one `text_hash`, so that they reach one actor."""
    hashes = [digests(pairs[name].to_pylist()) for name in ("text_a", "text_b")]
    return pairs.append_column("text_hash", [mix(hashes[0] + hashes[1])])


def distinct_pairs(pairs: pa.Table) -> pa.Table:
    """Two addresses that share several shards are found in each."""
    order = pc.sort_indices(pairs, [("key_a", "ascending"), ("key_b", "ascending")]).to_numpy()
    first = starts_of_runs(pairs["key_a"].to_numpy()[order], pairs["key_b"].to_numpy()[order])
    return pairs.drop_columns("text_hash").take(order[first])
