"""Searching each shard for candidate pairs, and letting the rules screen them."""

import pyarrow as pa

from address_align.matching.screen import Screen, input_hashes
from address_align.matching.weighing import WEIGHED
from address_align.onnx_runtime import RunBatches
from address_align.stages.blocking.candidates import Search
from address_align.stages.blocking.pairs import screened_pairs
from address_align.stages.relational import with_columns
from address_align.stages.route import ROUTED
from address_align.stages.stage import COUNTS, HASH, counts, extended, stage

PAIRS = pa.schema(
    {
        "text_hash_a": HASH,
        "text_hash_b": HASH,
        "place_a": HASH,
        "place_b": HASH,
        "address_a": pa.string(),
        "address_b": pa.string(),
        "name_a": pa.string(),  # from the name column
        "name_b": pa.string(),
        "one_way": pa.bool_(),  # If so, a is the query and b is the reference.
        "sites_b": pa.int16(),
        "similarity": pa.float32(),
        "rule": pa.uint8(),
        "parts": pa.int32(),  # which parts agree, differ or are missing
        "name_spread": pa.uint8(),
        **dict(zip(WEIGHED.names, WEIGHED.types, strict=True)),
    }
)
MODEL_INPUTS = {
    **dict.fromkeys(("text_a", "text_b", "kinds_a", "kinds_b"), pa.string()),
    "agreement": pa.int64(),
    "evidence": pa.list_(pa.uint8()),
}
CANDIDATES = extended(PAIRS, **MODEL_INPUTS, input_hash=HASH)  # The hash is equal where the model's inputs are.


@stage(reads=[ROUTED], writes=[CANDIDATES, COUNTS])
def block(routed: pa.Table, *, search: Search, screen: Screen, gpu: RunBatches | None = None) -> tuple[pa.Table, ...]:
    """By shard."""
    pairs = screened_pairs(routed, search, screen, gpu)
    pairs = with_columns(pairs, input_hash=input_hashes(pairs))
    return pairs, counts(candidate_pairs=len(pairs))
