"""What the previous run's ledger knows of tonight's addresses.

An id is vacant when no mark of its family is in the input. Its place may still be there, in new words. So the
places that the ledger does not know search among the canonical addresses of the vacant ids. A match is a lookalike.

For example, last night's 文三路369号3栋2单元501室 is gone, and tonight has 文三路369号3-2-501. It takes the old id.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.matching.rules import Rule, forbids_same
from address_align.stages.cluster import NO_TEXT
from address_align.stages.ids.ledger import IDS, KNOWN_MARKS, is_merged_away
from address_align.stages.marks import HISTORY, MARKS
from address_align.stages.relational import is_in, look_up, with_columns
from address_align.stages.stage import COUNTS, HASH, conformed, counts, stage

_BONUS_IF_EQUAL = 1  # An address that is equal beats any that is only alike, even one that scores 1.
FAMILIES = pa.schema({"family": HASH})
ID_TEXTS = pa.schema({"text_hash": HASH, "id": HASH, "is_vacant": pa.bool_()})
VACANT_TEXTS = pa.schema({"text_hash": HASH})
_LIKENESS = pa.schema({"place_hash": HASH, "text_hash": HASH, "strength": pa.float64()})
# A place of tonight is the `same` as the canonical address of an earlier id.
LOOKALIKES = pa.schema([*_LIKENESS, ("id", HASH)])


@stage(reads=[["text_hash"], ["mark", "family"]], writes=[FAMILIES])
def claimed_families(texts: pa.Table, known: pa.Table) -> pa.Table:
    """By text. The families that have an address in the input."""
    families = known["family"].filter(is_in(known["mark"], texts["text_hash"]))
    return pa.table({"family": pc.unique(families)})


@stage(reads=[FAMILIES, IDS], writes=[ID_TEXTS])
def texts_of_ids(claimed: pa.Table, ids: pa.Table) -> pa.Table:
    """By id. The canonical address of each id that could be taken over."""
    ids = ids.filter(~is_merged_away(ids) & (ids["text_hash"].to_numpy() != NO_TEXT))
    return with_columns(ids, is_vacant=~is_in(ids["id"], claimed["family"]))


@stage(reads=[ID_TEXTS], writes=[ID_TEXTS, VACANT_TEXTS, COUNTS])
def vacant_texts(id_texts: pa.Table) -> tuple[pa.Table, ...]:
    """By text. The first table is the input, which later steps need in these partitions."""
    vacant = pc.unique(id_texts["text_hash"].filter(id_texts["is_vacant"]))
    return id_texts, pa.table({"text_hash": vacant}), counts(vacant=len(vacant))


@stage(reads=[MARKS, KNOWN_MARKS], writes=[MARKS, KNOWN_MARKS])
def recall_marks(marks: pa.Table, known: pa.Table) -> tuple[pa.Table, ...]:
    """By mark. Tonight's marks with their history, and the known marks that are absent tonight."""
    history = {name: look_up(marks["mark"], known, "mark", name) for name in HISTORY}
    return with_columns(marks, **history), known.filter(~is_in(known["mark"], marks["mark"]))


@stage(reads=[["place_a", "text_hash_b", "score", "rule", "one_way"]], writes=[_LIKENESS])
def matches_of_vacant_texts(scored: pa.Table, *, threshold: float) -> pa.Table:
    """The `same` pairs of the one-way search, in which side b is the address of a vacant id."""
    rules = scored["rule"].to_numpy()
    scores = scored["score"].to_numpy()
    is_match = scored["one_way"].to_numpy() & ~forbids_same(rules) & (scores >= threshold)
    strength = np.where(rules == Rule.EQUAL, scores + _BONUS_IF_EQUAL, scores)
    return pa.table([scored["place_a"], scored["text_hash_b"], strength], schema=_LIKENESS).filter(is_match)


@stage(
    reads=[_LIKENESS, ["place_hash", "text_hash", "can_match", "may_merge"], ["text_hash", "id"]], writes=[LOOKALIKES]
)
def find_lookalikes(matches: pa.Table, leaders: pa.Table, id_texts: pa.Table) -> pa.Table:
    """By text. Each match with the ids that have its text.

    A vague place such as 灌云县同兴镇 takes part in no search. If it may merge, it matches its own text alone.
    """
    vague = leaders.filter(leaders["may_merge"].to_numpy() & ~leaders["can_match"].to_numpy())
    likeness = pa.concat_tables([matches, conformed(with_columns(vague, strength=1.0), _LIKENESS)])
    # Arrow's own join, since several ids can have one text.
    return likeness.join(id_texts, "text_hash", join_type="inner", use_threads=False)
