"""A result's tables without the addresses that are to be forgotten."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from address_align.stages.cluster import NO_TEXT
from address_align.stages.relational import is_in, look_up, with_columns
from address_align.stages.stage import conformed
from address_align.stages.write import CHANGE_ROWS, ENTITY_ROWS, entity_ids, or_null, shown_parts
from address_align.strings import Column


@dataclass(frozen=True)
class Forgotten:
    """What must go. Each method changes some rows of one table."""

    hashes: Column  # of the texts
    texts: pa.Table  # the `address`, `row_name` and `place` of those whose words are stored
    marks: Column
    rows: int
    emptied: Column  # the families that have no row left
    retired: Column  # those of them that were entities
    # The other families that lose rows, each with its `size` and its best text. `is_replaced` if that is a new one.
    shrunken: pa.Table
    staying: pa.Table  # the TEXTS that those families keep

    @property
    def replaced(self) -> pa.Table:
        return self.shrunken.filter(self.shrunken["is_replaced"])

    def sizes(self, ids: Column, before: Column) -> Column:
        now = with_columns(self.shrunken, entity_id=entity_ids(self.shrunken["family"]))
        return pc.coalesce(look_up(ids, now, "entity_id", "size"), before)

    def by_text(self, table: pa.Table) -> pa.Table:
        return table.filter(~is_in(table["text_hash"], self.hashes))

    def by_mark(self, table: pa.Table) -> pa.Table:
        return table.filter(~is_in(table["mark"], self.marks))

    def ids(self, ids: pa.Table) -> pa.Table:
        """The id of an entity that is gone stays listed, so that it is never given again."""
        kept_text = pc.if_else(is_in(ids["text_hash"], self.hashes), NO_TEXT, ids["text_hash"])
        changed = with_columns(
            ids,
            is_live=ids["is_live"].to_numpy() & ~is_in(ids["id"], self.emptied),
            text_hash=pc.coalesce(look_up(ids["id"], self.replaced, "family", "text_hash"), kept_text),
        )
        return conformed(changed, ids.schema)

    def entities(self, entities: pa.Table) -> pa.Table:
        entities = entities.filter(~is_in(entities["entity_id"], entity_ids(self.emptied)))
        new = with_columns(shown_parts(self.replaced), entity_id=entity_ids(self.replaced["family"]))
        new = new.filter(is_in(new["entity_id"], entities["entity_id"]))
        new = with_columns(
            new,
            canonical_address=or_null(new["address"]),
            canonical_name=or_null(new["row_name"]),
            weakest_score=look_up(new["entity_id"], entities, "entity_id", "weakest_score"),
        )
        others = entities.filter(~is_in(entities["entity_id"], new["entity_id"]))
        entities = pa.concat_tables([others, conformed(new, ENTITY_ROWS)])
        sizes = self.sizes(entities["entity_id"], entities["size"])
        weakest = pc.if_else(pc.equal(sizes, 1), None, entities["weakest_score"])
        return conformed(with_columns(entities, size=sizes, weakest_score=weakest), ENTITY_ROWS)

    def pairs(self, pairs: pa.Table) -> pa.Table:
        for side in "ab":
            ids = pairs[f"entity_id_{side}"]
            # An old pair may have a text in words that today's parser no longer gives it.
            is_unknown = is_in(ids, entity_ids(self.shrunken["family"])) & ~is_in(pairs[side], self.staying["address"])
            pairs = pairs.filter(~is_in(ids, entity_ids(self.emptied)) & ~is_unknown)
        return pairs

    def changes(self, changes: pa.Table) -> pa.Table:
        return changes.filter(~is_in(changes["entity_id"], entity_ids(self.retired)))

    def retirements(self) -> pa.Table:
        count = len(self.retired)
        columns = [entity_ids(self.retired), pa.repeat("retired", count), pa.nulls(count, pa.string())]
        return pa.table(columns, schema=CHANGE_ROWS)

    def suggestions(self, suggestions: pa.Table) -> pa.Table:
        names = self.texts["place"]
        return suggestions.filter(~is_in(suggestions["name"], names) & ~is_in(suggestions["same_as"], names))
