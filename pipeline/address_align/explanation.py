"""Why two rows of a result are, or are not, one entity."""

from collections import defaultdict, deque
from dataclasses import dataclass
from typing import Any

import pandas as pd

from address_align.comparison import Comparison
from address_align.matching.evidence import in_words
from address_align.matching.rules import REASONS, RULE_NAMES, WEIGHED_BY, Rule
from address_align.matching.weighing import with_extras_in_words
from address_align.stages.evidence import KEPT_APART

_NOT_PAIRED = (
    "what they share is common in this table, or the search for candidates did not pair them; "
    "more `neighbours` may help"
)


@dataclass(frozen=True)
class Explanation:
    merged: bool
    reason: str
    comparison: Comparison
    """The two addresses, compared by themselves."""
    evidence: str = ""
    """Which parts agree, differ or are missing, and how common a shared name is."""

    def __repr__(self) -> str:
        a, b = (side.get("address", "") for side in (self.comparison.a, self.comparison.b))
        return f"{a}\n{b}\n{'Merged' if self.merged else 'Not merged'}: {self.reason}.\nEvidence: {self.evidence}."


def _chain(pairs: pd.DataFrame, start: str, end: str) -> list[str]:
    """The addresses between two, along the fewest `same` pairs."""
    neighbours = defaultdict(list)
    for a, b in zip(pairs.a, pairs.b, strict=True):
        neighbours[a].append(b)
        neighbours[b].append(a)
    paths, queue = {start: list[str]()}, deque([start])
    while queue and end not in paths:
        here = queue.popleft()
        for there in (there for there in neighbours[here] if there not in paths):
            paths[there] = [*paths[here], there]
            queue.append(there)
    return paths.get(end, [])[:-1]


def _with_names(pairs: pd.DataFrame, names: set[str]) -> pd.DataFrame:
    """The pairs of these two names, and the rulings that have none. Results of format 1 have no names."""
    if "name_a" not in pairs:
        return pairs
    is_about_addresses = (pairs.decided_by == "override") & pairs.name_a.isna() & pairs.name_b.isna()
    return pairs[is_about_addresses | (pairs.name_a.fillna("").isin(names) & pairs.name_b.fillna("").isin(names))]


def explain(comparison: Comparison, verdict: dict[str, Any], ids: tuple[str, str], pairs: pd.DataFrame) -> Explanation:
    """`comparison` and `verdict` are from `compare_rows`."""
    a, b = (side.get("address", "") for side in (comparison.a, comparison.b))
    between = pairs[pairs.entity_id_a.isin(ids) & pairs.entity_id_b.isin(ids)]
    own = between[between.a.isin([a, b]) & between.b.isin([a, b])]
    own = _with_names(own, {verdict["name_a"], verdict["name_b"]})
    if verdict["rule"] in (Rule.OTHER_SCOPE, Rule.OTHER_THING) and ids[0] != ids[1]:
        own = own[(own.decided_by == "override") & (own.relation != "same")]
    ruled = own[own.decided_by == "override"]
    scored = own[own.decided_by.isin([*WEIGHED_BY, RULE_NAMES[Rule.LEARNT]])]
    merged, same = ids[0] == ids[1], comparison.relation == "same"
    reason = f"{comparison.reason} ({comparison.decided_by}, score {comparison.score:.2f})"
    if len(ruled):
        reason = f"a person ruled them {ruled.relation.iloc[0]}"
    elif len(scored) and (scored.relation.iloc[0] == "same") == merged:  # The run knew how common their words are.
        decided_by = scored.decided_by.iloc[0]
        reason = f"{REASONS[Rule[decided_by.upper()]]} ({decided_by}, score {scored.score.iloc[0]:.2f})"
    elif merged and not same:
        chain = _chain(between[between.relation == "same"], a, b)
        through = f"the addresses {' and '.join(chain)}" if chain else "overrides or merge_equal_vague"
        reason = f"by themselves they are {comparison.relation}, but they are joined through {through}"
    elif same and not merged:
        refusals = between.kept_apart.dropna().map(KEPT_APART).tolist()
        reason = f"by themselves they are the same, but {refusals[0] if refusals else _NOT_PAIRED}"
    in_table = len(scored) and "evidence" in scored  # Results of format 1 have no such column.
    alone = in_words(comparison.evidence, comparison.how_common)
    evidence = scored.evidence.iloc[0] if in_table else with_extras_in_words(alone, verdict["names"], verdict["metres"])
    return Explanation(merged, reason, comparison, evidence or "they have no parts to compare")
