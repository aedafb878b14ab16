"""An entity as one record: its parts from all its members, what the table taught, and a point."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.parsing.schema import FINEST_FIRST, GRANULARITIES, LEVELS, PARTS
from address_align.parsing.standard import divisions_in_words, parts_in_words
from address_align.stages.ids.carry import ROW_IDS
from address_align.stages.learning import LESSONS, fills
from address_align.stages.parse import TEXTS
from address_align.stages.relational import Groups, best_of_each, join, look_up, with_columns
from address_align.stages.stage import HASH, conformed, extended, part_of, stage
from address_align.stages.write import ENTITY_ROWS, entity_ids, or_null, shown_address
from address_align.strings import flags, is_given, only_where, short_hashes, spaced, whole

ID_COLUMNS = ("id", "building_id", "site_id")  # of a door's rows, for each of LEVELS
_OF_ROW = part_of(
    ROW_IDS, ["row_key", "text_hash", *ID_COLUMNS, "entity_size", "weakest_score", "is_canonical", "rows", "sources"]
)
_OF_TEXT = part_of(TEXTS, ["text_hash", "address", "is_cut", "row_name", *PARTS, "unplaced", "standard_address"])
_POINT = {"longitude": pa.float64(), "latitude": pa.float64()}
LOCATED_ROWS = extended(part_of(ROW_IDS, ["row_key", "text_hash", *ID_COLUMNS]), outermost_id=HASH, **_POINT)
POINTS = extended(part_of(ROW_IDS, ["row_key", "text_hash"]), **_POINT, is_borrowed=pa.bool_())  # of a row's entity
MEMBERS = extended(
    pa.unify_schemas([_OF_ROW, _OF_TEXT, POINTS]),
    learnt_code=pa.int32(),
    learnt_county=pa.string(),
    learnt_township=pa.string(),
)

# Parts that belong together come from one member: the one that has the first of them, and then the most.
_TOGETHER = (
    ("county", "city", "province", "division_code"),
    ("number", "road", "crossing", "bearing"),
    ("room", "building", "unit", "floor"),
)
_CODES = ("number", "phase", "building", "unit", "floor", "room")
_BELOW_TOWNSHIP = PARTS[PARTS.index("area") : PARTS.index("division_code")]
_INSIDE_A_SITE = ("phase", "building", "unit", "floor", "room", "tenant")
_SHARE_FOR_A_SITES_PART = 0.1  # of its rows
_TOKENS = re.compile(r"[^- ]+")


@stage(reads=[["row_key", "text_hash", *ID_COLUMNS], ["text_hash", *_POINT]], writes=[LOCATED_ROWS])
def located_rows(rows: pa.Table, texts: pa.Table) -> pa.Table:
    """By text."""
    return with_columns(join(rows, texts, "text_hash"), outermost_id=pc.coalesce(rows["site_id"], rows["id"]))


def _central_points(rows: pa.Table, column: str) -> pa.Table:
    """For each id in that column, the point of its rows that is nearest to their median."""
    points = rows.select([column, *_POINT]).filter(~pc.field("longitude").is_nan() & pc.field(column).is_valid())
    frame = points.to_pandas()
    off_centre = (frame[list(_POINT)] - frame.groupby(column)[list(_POINT)].transform("median")).abs().sum(axis=1)
    return best_of_each(with_columns(points, off_centre=off_centre.to_numpy()), [column], ["off_centre", *_POINT])


@stage(reads=[LOCATED_ROWS], writes=[POINTS] * len(LEVELS))
def entity_points(rows: pa.Table) -> tuple[pa.Table, ...]:
    """By outermost id. A door without a point borrows its building's, and a building its site's."""
    tables = []
    point = {name: pa.nulls(len(rows), pa.float64()) for name in _POINT}
    for column in reversed(ID_COLUMNS):
        central = _central_points(rows, column)
        own = {name: look_up(rows[column], central, column, name) for name in _POINT}
        point = {name: pc.coalesce(own[name], point[name]) for name in _POINT}
        located = with_columns(rows, is_borrowed=own["longitude"].is_null(), **point)
        tables.append(located.filter(point["longitude"].is_valid()))
    return tuple(reversed(tables))


@stage(reads=[[*_OF_ROW.names, "has_several_texts"]], writes=[_OF_ROW])
def one_row_of_each_text(rows: pa.Table, *, of_several: bool) -> pa.Table:
    """Most entities have one text, and need no shuffle to bring their members together."""
    rows = rows.filter(rows["has_several_texts"].to_numpy() == of_several)
    if not of_several:
        return rows.filter(rows["is_canonical"])
    rows = with_columns(rows, rows=Groups(rows, "id", "text_hash").size())
    return best_of_each(rows, ["id", "text_hash"], ["-is_canonical"])


@stage(reads=[_OF_ROW, _OF_TEXT, LESSONS, POINTS], writes=[MEMBERS])
def members(rows: pa.Table, texts: pa.Table, lessons: pa.Table, points: pa.Table) -> pa.Table:
    """By text."""
    rows = join(rows.sort_by("id"), texts, "text_hash")
    learnt = fills(lessons)
    learnt = learnt.take(pc.index_in(rows["text_hash"], value_set=whole(learnt["text_hash"])))
    return with_columns(
        rows,
        learnt_code=learnt["county_code"].fill_null(0),
        learnt_county=learnt["county"].fill_null(""),
        learnt_township=learnt["township"].fill_null(""),
        **{name: look_up(rows["row_key"], points, "row_key", name) for name in (*_POINT, "is_borrowed")},
    )


def _best(members: pa.Table, names: tuple[str, ...]) -> pa.Table:
    """These parts of one member of each entity. The canonical one wins a tie, and then the commonest."""
    given = np.array([is_given(members[name]) for name in names])
    members = with_columns(members.select(["id", "is_canonical", "rows", "text_hash", *names]), first=given[0])
    order = ["-first", "-given", "-is_canonical", "-rows", "text_hash"]
    return best_of_each(with_columns(members, given=given.sum(axis=0)), ["id"], order)


def _is_said_already(values: pa.ChunkedArray, entities: pa.Table, rows: np.ndarray) -> np.ndarray:
    """The 2 of 2单元 is in the room 2-501, which another member has."""
    codes = spaced(*(entities[name].take(rows) for name in _CODES)).to_pylist()
    sides = zip(values.take(rows).to_pylist(), codes, strict=True)
    said = np.zeros(len(entities), bool)
    said[rows] = [set(_TOKENS.findall(value)) <= set(_TOKENS.findall(others)) for value, others in sides]
    return said


def _without_oddities(members: pa.Table) -> pa.Table:
    """For sites. Among hundreds of rows, some are misread or wrongly merged, and would each add a part."""
    is_canonical = members["is_canonical"].to_numpy()
    least_rows = _SHARE_FOR_A_SITES_PART * members["entity_size"].to_numpy()
    kept = {}
    for name in ("township", *_BELOW_TOWNSHIP):
        alike = Groups(with_columns(members, value=short_hashes(members[name])), "id", "value")
        is_usual = (alike.sum(members["rows"]) >= least_rows) & (name not in _INSIDE_A_SITE)
        kept[name] = only_where(is_canonical | is_usual, members[name])
    return with_columns(members, **kept)


def _merged(members: pa.Table, canonical: pa.Table) -> pa.Table:
    """A member in another county than the canonical one gives nothing: its township would lie there too."""
    county = look_up(members["id"], canonical, "id", "county")
    members = members.filter(
        ~is_given(members["county"]) | ~is_given(county) | flags(pc.equal(members["county"], county))
    )
    entities = canonical
    for names in _TOGETHER:
        best = _best(members, names)
        entities = with_columns(entities, **{name: best[name] for name in names})
    for name in PARTS:
        values = _best(members, (name,))[name]
        is_taken = ~is_given(entities[name]) & is_given(values)
        if name in _CODES:
            is_taken &= ~_is_said_already(values, entities, np.flatnonzero(is_taken))
        entities = with_columns(entities, **{name: pc.if_else(is_taken, values, entities[name])})
    learnt = _best(members, ("learnt_township", "learnt_county"))
    learnt = join(learnt, members.select(["text_hash", "learnt_code"]), "text_hash")
    return with_columns(
        entities, **{name: learnt[name] for name in ("learnt_code", "learnt_county", "learnt_township")}
    )


def _filled(entities: pa.Table) -> pa.Table:
    """With what the table taught, where no member says otherwise. `inferred` names those parts."""
    codes = entities["learnt_code"].cast(pa.string())
    gets_county = ~is_given(entities["county"]) & is_given(entities["learnt_county"])
    division_codes = pc.if_else(gets_county, codes, entities["division_code"])
    is_in_that_county = flags(pc.equal(codes, division_codes)) | (entities["learnt_code"].to_numpy() == 0)
    gets_township = ~is_given(entities["township"]) & is_given(entities["learnt_township"]) & is_in_that_county
    inferred = {"county": gets_county, "township": gets_township}
    inferred["longitude latitude"] = entities["is_borrowed"].fill_null(False).to_numpy()
    words = spaced(*(only_where(is_inferred, pa.scalar(name)) for name, is_inferred in inferred.items()))
    return with_columns(
        entities,
        county=pc.if_else(gets_county, entities["learnt_county"], entities["county"]),
        division_code=division_codes,
        township=pc.if_else(gets_township, entities["learnt_township"], entities["township"]),
        inferred=pc.replace_substring(words, "  ", " "),
    )


def _standard_addresses(entities: pa.Table, canonical: pa.Table) -> pa.Array:
    """The canonical member's, with the divisions that the entity has. It is written anew if other parts came too."""

    def differs(names: tuple[str, ...]) -> np.ndarray:
        return np.any([flags(pc.not_equal(entities[name], canonical[name])) for name in names], axis=0)

    addresses = whole(canonical["standard_address"])
    has_other_divisions = differs(("province", "city", "county", "township"))
    before, after = (
        divisions_in_words(table.filter(has_other_divisions)).to_pylist() for table in (canonical, entities)
    )
    sides = zip(addresses.filter(has_other_divisions).to_pylist(), before, after, strict=True)
    changed = [new + address.removeprefix(old) if address.startswith(old) else address for address, old, new in sides]
    addresses = pc.replace_with_mask(addresses, has_other_divisions, pa.array(changed, pa.string()))
    has_other_parts = differs(_BELOW_TOWNSHIP) & ~flags(pc.string_is_ascii(addresses))
    return pc.replace_with_mask(addresses, has_other_parts, whole(parts_in_words(entities.filter(has_other_parts))))


@stage(reads=[MEMBERS], writes=[ENTITY_ROWS])
def golden_records(members: pa.Table, *, id_column: str, level: str) -> pa.Table:
    """By id. `id_column` says which of a nested run's levels these entities are."""
    canonical = members.filter(members["is_canonical"]).sort_by("id")
    entities = canonical
    if len(canonical) < len(members):
        entities = _merged(_without_oddities(members) if level == "site" else members, canonical)
    entities = _filled(entities)
    given = np.array([*(is_given(entities[name]) for name in FINEST_FIRST), np.ones(len(entities), bool)])
    ids = with_columns(entities, **{id_column: entities["id"]})
    return with_columns(
        entities,
        **{name: or_null(entities[name]) for name in (*PARTS, "inferred")},
        entity_id=entity_ids(ids[id_column], id_column),
        building_id=entity_ids(ids["building_id"], "building_id"),
        site_id=entity_ids(ids["site_id"], "site_id"),
        size=entities["entity_size"],
        canonical_address=or_null(shown_address(canonical)),
        canonical_name=or_null(entities["row_name"]),
        granularity=pa.array(GRANULARITIES).take(given.argmax(axis=0)),
        weakest_score=pc.if_else(pc.equal(entities["entity_size"], 1), None, entities["weakest_score"]),
        standard_address=or_null(_standard_addresses(entities, canonical)),
    )


@stage(reads=[_OF_ROW, _OF_TEXT, LESSONS, POINTS], writes=[ENTITY_ROWS])
def records_of_one_text(*tables: pa.Table, id_column: str, level: str) -> pa.Table:
    """By text."""
    return golden_records(conformed(members(*tables), MEMBERS), id_column=id_column, level=level)
