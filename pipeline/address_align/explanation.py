"""Why two rows of a result are, or are not, one entity."""

from collections import defaultdict, deque
from dataclasses import dataclass

import pandas as pd

from address_align.comparison import Comparison

_KEPT_APART = {
    "override": "a person ruled them different",
    "conflict": "joining their entities would put conflicting addresses together",
    "ambiguous": "one of them fits another, conflicting address about as well",
    "weak_link": "their entities are tied too weakly",
    "too_large": "their entity would pass the size limit",
}


@dataclass(frozen=True)
class Explanation:
    merged: bool
    reason: str
    comparison: Comparison
    """The two addresses, compared by themselves."""

    def __repr__(self) -> str:
        a, b = (side.get("address", "") for side in (self.comparison.a, self.comparison.b))
        return f"{a}\n{b}\n{'Merged' if self.merged else 'Not merged'}: {self.reason}."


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


def explain(comparison: Comparison, ids: tuple[str, str], pairs: pd.DataFrame) -> Explanation:
    a, b = (side.get("address", "") for side in (comparison.a, comparison.b))
    between = pairs[pairs.entity_id_a.isin(ids) & pairs.entity_id_b.isin(ids)]
    ruled = between[(between.decided_by == "override") & between.a.isin([a, b]) & between.b.isin([a, b])]
    merged, same = ids[0] == ids[1], comparison.relation == "same"
    reason = f"{comparison.reason} ({comparison.decided_by}, score {comparison.score:.2f})"
    if len(ruled):
        reason = f"a person ruled them {ruled.relation.iloc[0]}"
    elif merged and not same:
        chain = _chain(between[between.relation == "same"], a, b)
        through = f"the addresses {' and '.join(chain)}" if chain else "overrides or merge_equal_vague"
        reason = f"by themselves they are {comparison.relation}, but they are joined through {through}"
    elif same and not merged:
        refusals = between.kept_apart.dropna().map(_KEPT_APART).tolist()
        why = refusals[0] if refusals else "the search for candidates did not pair them; more `neighbours` may help"
        reason = f"by themselves they are the same, but {why}"
    return Explanation(merged, reason, comparison)
