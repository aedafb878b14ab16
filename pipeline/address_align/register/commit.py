"""Writing the result that follows from a matched change. A file that the change does not touch is only linked."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from address_align.arrays import digests, mix
from address_align.engine.job import Counts, Job
from address_align.engine.tables import Table
from address_align.errors import InputError
from address_align.inputs.parquet import reading
from address_align.location import Location, files_in
from address_align.matching.rules import RULE_NAMES, Rule
from address_align.register.match import Change, Matched, Touched
from address_align.register.register import Register
from address_align.register.resolve import Resolved
from address_align.register.writing import ENTITY_TABLES, Output, first_steps, last_steps
from address_align.stages.decide import between_leaders
from address_align.stages.evidence import OVERRIDE, PLACE_IDS
from address_align.stages.golden import ID_COLUMNS
from address_align.stages.relational import is_in, join, look_up, with_columns
from address_align.stages.score import between_places
from address_align.stages.stage import conformed
from address_align.stages.write import entity_ids
from address_align.store.folder import part_file, write_part
from address_align.store.state import State
from address_align.strings import Column, flags, whole

_SMALL_FILE_ROWS = 10_000  # Such files are joined, so that their number does not grow from night to night.
_FILES_AT_ONCE = 4


def changed_state(register: Register, change: Change, matched: Matched, rulings: pa.Table, folder: Location) -> State:
    """Texts, their index entries and their pairs are only added. The marks say which of them still count."""
    new_texts = change.parsed[0]["text_hash"]
    changes = {"rows": (change.removed["row_key"], change.added), "addresses": (new_texts, change.parsed[0])}
    for touched, resolved, parsed in zip(matched.touched, matched.levels, change.parsed, strict=True):
        of_level = {
            "marks": (touched.marks["mark"], resolved.marks.collect()),
            "ids": (touched.ids["id"], resolved.ids.collect()),
            "texts": (new_texts, parsed),
            "index": (touched.searched["text_hash"], touched.level.entries_of(touched.searched)),
            "pairs": (new_texts[:0], between_places(touched.new_pairs)),
        }
        changes |= {touched.level.job.named(name): own for name, own in of_level.items()}
    if relearnt := matched.relearnt:
        changes["sightings"] = (relearnt.came_or_went, relearnt.sightings)
        changes["lessons"] = (relearnt.taught_otherwise, relearnt.lessons)
    state = register.source.state
    if len(rulings):
        changes["rulings"] = (state.tables["rulings"].whole()["number"], rulings)

    tables = {name: state.tables[name].changed(*own, folder) for name, own in changes.items() if any(map(len, own))}
    return replace(
        state,
        tables=state.tables | tables,
        next_born=max(level.next_born for level in matched.levels),
        changed_rows=state.changed_rows + max(len(change.removed), len(change.added)),
    )


def _read(file: Location, columns: list[str] | None = None) -> pa.Table:
    with reading(str(file)), file.reader() as content:
        return pq.ParquetFile(content).read(columns, use_threads=False)


def patch_table(
    source: Location, target: Location, keys: dict[str, Column], change: Callable[[pa.Table], pa.Table], added: pa.Table
) -> None:
    """The files that have one of the `keys` in its column are changed. The `added` rows come last."""
    files = files_in(source)
    if not files:
        raise InputError(f"{source} is missing from the result. Restore it, or run on the whole table again.")
    target.make_folder()

    def patch(number: int, file: Location) -> pa.Table | None:
        found = _read(file, list(keys))
        if len(found) < _SMALL_FILE_ROWS:
            return change(_read(file))
        if any(is_in(found[column], own).any() for column, own in keys.items()):
            write_part(target, number, [change(_read(file)).cast(added.schema)], added.schema)
        else:
            file.link_to(part_file(target, number))
        return None

    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        small = [rows for rows in pool.map(patch, range(len(files)), files) if rows is not None]
    write_part(
        target, len(files), [pa.concat_tables(rows.cast(added.schema) for rows in (*small, added))], added.schema
    )


def _side_keys(ids: Column, addresses: Column, names: Column) -> pa.Array:
    return pa.array(mix(*(digests(column.fill_null("")) for column in (ids, addresses, names))))


def _sides(pairs: pa.Table, side: str) -> pa.Array:
    return _side_keys(pairs[f"entity_id_{side}"], pairs[side], pairs[f"name_{side}"])


def _pair_keys(pairs: pa.Table) -> pa.Array:
    return pa.array(_sides(pairs, "a").to_numpy() + _sides(pairs, "b").to_numpy())


class _EarlierPairs:
    """Brings the rows of `pairs` up to date. Those between touched places are listed anew."""

    def __init__(self, resolved: Resolved, touched: Touched, listed_anew: pa.Table) -> None:
        rows = resolved.rows.collect()
        rows = join(rows.filter(rows["current_id"].is_valid()), touched.texts, "text_hash")
        sides = _side_keys(entity_ids(rows["current_id"]), rows["address"], rows["row_name"])
        self.ids_now = pa.table({"side": sides, "entity_id": entity_ids(rows["id"])})
        self.touched = entity_ids(touched.ids["id"])
        self.listed_anew = _pair_keys(listed_anew)
        self.outdated_kinds = [RULE_NAMES[Rule.EQUAL], RULE_NAMES[Rule.LEARNT]]
        if len(touched.overrides.pairs):
            self.outdated_kinds.append(OVERRIDE)

    def __call__(self, pairs: pa.Table) -> pa.Table:
        is_touched = is_in(pairs["entity_id_a"], self.touched) | is_in(pairs["entity_id_b"], self.touched)
        own = pairs.filter(is_touched)
        own = own.filter(~pc.field("decided_by").isin(self.outdated_kinds))
        for side in "ab":
            ids = own[f"entity_id_{side}"]
            now = pc.if_else(
                is_in(ids, self.touched), look_up(_sides(own, side), self.ids_now, "side", "entity_id"), ids
            )
            own = own.set_column(own.column_names.index(f"entity_id_{side}"), f"entity_id_{side}", now)
        stays = flags(own["entity_id_a"].is_valid()) & flags(own["entity_id_b"].is_valid())  # Both sides have rows.
        return pa.concat_tables(
            [pairs.filter(~is_touched), own.filter(stays & ~is_in(_pair_keys(own), self.listed_anew))]
        )


def _with_near_misses(resolved: Resolved, touched: Touched) -> tuple[Resolved, Table]:
    """With all the pairs to list, and the ids of their places. A near miss may be with a place that was not touched."""
    leaders = resolved.places.leaders.collect()
    pairs = between_places(touched.new_pairs)
    is_inside = [is_in(pairs[f"text_hash_{side}"], leaders["text_hash"]) for side in "ab"]
    pairs = pairs.filter(is_inside[0] != is_inside[1])
    others = touched.level.fetch(
        "marks", "mark", np.append(pairs["text_hash_a"].to_numpy(), pairs["text_hash_b"].to_numpy())
    )
    others = others.filter(~is_in(others["mark"], touched.marks["mark"]))
    others = with_columns(others, place_hash=others["mark"], id=others["current_id"])  # Any hash can name its place.
    places = pa.concat_tables(table.select(["text_hash", "place_hash"]) for table in (leaders, others))
    place_ids = pa.concat_tables(conformed(table, PLACE_IDS) for table in (resolved.rows.collect(), others))
    return resolved._replace(scored=resolved.scored + Table.of(between_leaders(pairs, places))), Table.of(place_ids)


def write_tables(
    job: Job, source: Location, matched: Matched, rows: list[Table], assignments: pa.Schema | None, result: Location
) -> tuple[pa.Table, Counts]:
    """Those of `source` but the records, the changes and the suggestions.

    `rows` are from `rows_with_all_ids`. Returns the changes, and the counts of `pairs`.
    """
    first, place_ids = _with_near_misses(matched.levels[0], matched.touched[0])
    output = Output(None, assignments, job.settings)
    done = job.run_together(first_steps(job, [first, *matched.levels[1:]], rows, place_ids, matched.lessons, output))
    done |= job.run_together(last_steps(job, done, output))
    touched = pa.concat_arrays(
        [whole(entity_ids(own.ids["id"], column)) for own, column in zip(matched.touched, ID_COLUMNS, strict=False)]
    )

    def replace_touched(name: str, column: str, parts: list[Table]) -> None:
        def untouched(stored: pa.Table) -> pa.Table:
            return stored.filter(~is_in(stored[column], touched))

        added = output.shaped(name, pa.concat_tables(part.collect() for part in parts))
        patch_table(source / name, result / name, {column: touched}, untouched, added)

    names = ENTITY_TABLES[: len(matched.levels)]
    for name in names:
        replace_touched(name, "entity_id", [done[name], done[f"merged {name}"]])
    changes, aliases = zip(*(done[f"changes of {name}"] for name in names), strict=True)
    replace_touched("aliases", "entity_id", list(aliases))
    if assignments:
        replace_touched("assignments", assignments.names[1], [done["assignments"]])
    pairs, pair_counts = done["pairs"]
    earlier_pairs = _EarlierPairs(matched.levels[0], matched.touched[0], pairs.collect())
    sides = {"entity_id_a": touched, "entity_id_b": touched}
    patch_table(source / "pairs", result / "pairs", sides, earlier_pairs, pairs.collect())
    return pa.concat_tables(own.collect() for own in changes), pair_counts
