"""The stages up to routing, on one small list of addresses. Training and the benchmark look for pairs with it."""

import numpy as np
import pyarrow as pa

from address_align.parsing.parser import Parser
from address_align.parsing.schema import MatchLevel
from address_align.stages.blocking.shards import SHARD_ROWS
from address_align.stages.parse import parse_batch
from address_align.stages.relational import with_columns
from address_align.stages.route import count_city_shards, needed_shards, route, shard_filter, sum_city_shards
from address_align.stages.terms import count_terms, list_terms


def routed_among(addresses: list[str], parser: Parser, level: MatchLevel, shard_rows: int = SHARD_ROWS) -> pa.Table:
    """Ready for `find_candidates`. In place of its hash, each text has its position in the list."""
    texts = parse_batch(np.arange(len(addresses)), addresses, parser, level)
    searchers = with_columns(texts, place_hash=texts["key"], one_way=False, is_query=True, is_reference=True)
    widespread, _ = count_terms(list_terms(texts, texts))
    crowded, not_lone = sum_city_shards(count_city_shards(searchers, texts), shard_rows=shard_rows)
    shards, _ = needed_shards(searchers, texts, crowded, not_lone)
    return route(searchers, texts, crowded, shard_filter([shards], len(shards)), widespread)
