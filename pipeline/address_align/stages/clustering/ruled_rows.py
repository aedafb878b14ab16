"""Rulings on addresses, applied to rows that also have names, points or scopes.

A ruling holds in each scope by itself. A ruling without names is about all the rows at its two addresses. If it says
`same`, and each address has one name, it joins them. If an address has several names, it joins only equal names.
"""

import numpy as np
import pyarrow as pa

from address_align.arrays import digests, find, mix
from address_align.matching.extras import name_salts
from address_align.stages.clustering.overrides import APART, RULED_ADDRESSES, RULED_PAIRS, Overrides
from address_align.stages.relational import Groups, distinct_rows, is_in, with_columns
from address_align.stages.stage import HASH, conformed, stage
from address_align.strings import short_hashes

# `ruled` is the spelling by which the rulings know the text.
RULED_TEXTS = pa.schema({"text_hash": HASH, "spelling": HASH, "ruled": HASH, "scope": HASH, "name": pa.int32()})
_READ = ["text_hash", "spelling", "address", "row_name", "name_core", "scope"]


@stage(reads=[["text_hash"], _READ], writes=[RULED_TEXTS])
def ruled_texts(tonight: pa.Table, texts: pa.Table, *, overrides: Overrides) -> pa.Table:
    """By text. A ruling that has the row's name wins over one that has only its address."""
    texts = texts.filter(is_in(texts["text_hash"], tonight["text_hash"]))
    known = overrides.addresses["spelling"].to_numpy()
    by_address = digests(texts["address"])
    by_name = by_address + name_salts(texts["row_name"])
    ruled = np.where(find(known, by_name) >= 0, by_name, by_address)
    texts = with_columns(texts, ruled=ruled, name=short_hashes(texts["name_core"]))
    return distinct_rows(texts.filter(find(known, ruled) >= 0), ["spelling"])


def _with_groups(overrides: Overrides, texts: pa.Table) -> pa.Table:
    """Each text with its place and group. `ruled_group` is the group of the ruled address that it has."""
    ruled = overrides.addresses.take(find(overrides.addresses["spelling"].to_numpy(), texts["ruled"].to_numpy()))
    salts = texts["spelling"].to_numpy() - texts["ruled"].to_numpy()
    texts = with_columns(
        texts,
        place_hash=ruled["place_hash"].to_numpy() + salts,
        ruled_group=ruled["group"],
        is_ruled_same=ruled["is_ruled_same"],
    )
    at_address = Groups(texts, "ruled", "scope")
    in_group = Groups(texts, "ruled_group", "scope")
    has_several_names = in_group.any(at_address.min(texts["name"]) != at_address.max(texts["name"]))
    joined_with = np.select(
        [~in_group.any(texts["is_ruled_same"]), has_several_names],
        [texts["place_hash"].to_numpy(), texts["name"].to_numpy()],
        0,
    )
    groups = mix(texts["ruled_group"].to_numpy(), texts["scope"].to_numpy(), joined_with)
    return with_columns(texts, group=np.unique(groups, return_inverse=True)[1])


def _in_each_scope(pairs: pa.Table, texts: pa.Table, key: str) -> pa.Table:
    """`pairs` has `key_a` and `key_b`. Each is joined to the groups of the texts that have those keys in one scope."""
    texts = distinct_rows(texts, [key, "group"]).select([key, "scope", "group", "place_hash"])
    side_a = texts.rename_columns(["key_a", "scope", "group_a", "place_a"])
    side_b = texts.rename_columns(["key_b", "scope", "group_b", "place_b"])
    pairs = pairs.join(side_a, "key_a", join_type="inner", use_threads=False)
    pairs = pairs.join(side_b, ["key_b", "scope"], join_type="inner", use_threads=False)
    return pairs.sort_by([("place_a", "ascending"), ("place_b", "ascending")])


def for_rows(overrides: Overrides, texts: pa.Table) -> Overrides:
    """The overrides between the places of these RULED_TEXTS."""
    texts = _with_groups(overrides, distinct_rows(texts, ["spelling"]))
    apart = _in_each_scope(overrides.apart.rename_columns(["key_a", "key_b"]), texts, "ruled_group")

    # `pairs` shows each ruling once.
    shown = overrides.pairs.drop_columns(["place_a", "place_b", "group_a", "group_b"])
    shown = with_columns(shown, key_a=shown["spelling_a"], key_b=shown["spelling_b"], row=np.arange(len(shown)))
    shown = _in_each_scope(shown, texts, "ruled")
    is_joined = shown["group_a"].to_numpy() == shown["group_b"].to_numpy()
    shown = distinct_rows(shown.filter(is_joined == (shown["relation"].to_numpy() == "same")), ["row"])
    return Overrides(conformed(texts, RULED_ADDRESSES), conformed(shown, RULED_PAIRS), conformed(apart, APART))
