"""What the rows of a table teach each other.

A topic is a road or a site's name, in one city. Each text that has one is a sighting of it. Lessons are drawn topic by
topic, so an update needs only the sightings of the topics that it touches.

- A text without a county or township gets the one that the others agree on.
- A text that stops at a building lacks its room, if others there have one.
- 翠柏花园3栋501 has only a name, and 文三路369号3栋501 only a house number. The first gets a `tie` if nearly all doors
  of that name are at one house. The second gets one if nearly all named doors of that house have one name. So the two
  are paired only if the evidence is strong in both directions.
"""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import first_of_each, mix
from address_align.matching.levels import SAME
from address_align.matching.rules import Rule
from address_align.stages.relational import Groups, best_of_each, distinct_rows, is_in, join, with_columns
from address_align.stages.score import SCORED
from address_align.stages.stage import COUNTS, HASH, conformed, counts, part_of, stage
from address_align.strings import is_given, only_where, short_hashes

# A hash is 0 for a part that the text lacks.
SIGHTINGS = pa.schema(
    {
        "topic": HASH,
        "text_hash": HASH,
        "is_of_name": pa.bool_(),
        "door": HASH,  # The spellings of one door are one witness.
        "building": HASH,
        "has_door": pa.bool_(),
        "road": HASH,
        "house": HASH,
        "name": HASH,  # as written
        "name_key": pa.string(),  # what is distinctive in it
        "county_code": pa.int32(),  # 0 without a county, and -1 for one that the gazetteer does not know
        "is_district": pa.bool_(),
        "county": pa.string(),
        "township": pa.string(),
    }
)
_FILLED = {"county_code": pa.int32(), "county": pa.string(), "township": pa.string()}
# `county` is empty unless it was learnt. `county_code` is that of the county or township that was.
LESSONS = pa.schema(
    {"text_hash": HASH, "topic": HASH, **_FILLED, "tie_house": HASH, "tie_name": pa.string(), "lacks_room": pa.bool_()}
)
HALVES = pa.schema(
    {
        "tied_door": HASH,
        "has_name": pa.bool_(),
        "tie_name": pa.string(),
        "text_hash": HASH,
        "place_hash": HASH,
        "address": pa.string(),
        "row_name": pa.string(),
    }
)

_READ = [
    "text_hash", "city_hash", "road_key", "road_section", "number_key", "place", "place_key", "is_chain",
    "building_key", "door_code", "county_code", "is_district", "is_outlying", "county", "township", "has_door",
]  # fmt: skip
_REST = [
    "codes",
    "zones",
    "indoor_zones",
    "tenant_key",
    "remainder",
    "bearing_key",
    "landmark",
    "name_core",
]
_AGREEMENT = 0.9
_AGREEMENT_ON_A_HOUSE = 0.85
_AGREEMENT_ON_A_NAME = 0.75  # People write the name of one tower in more ways than its number.
_WITNESSES = 2
_WITNESSES_OF_A_ROAD = 3
_WITNESSES_OF_A_TIE = 4
_LEARNT_SCORE = 0.95


@stage(reads=[["text_hash"], _READ], writes=[SIGHTINGS])
def sightings(counted: pa.Table, texts: pa.Table) -> pa.Table:
    """By text. Only addresses whose city is certain."""
    texts = texts.filter(is_in(texts["text_hash"], counted["text_hash"]) & (texts["city_hash"].to_numpy() != 0))
    # The tagger may cut one name into two.
    texts = with_columns(texts, **{name: pc.replace_substring(texts[name], " ", "") for name in ("place", "place_key")})
    city = texts["city_hash"].to_numpy()
    roads, sections, numbers, names, buildings = (
        short_hashes(texts[name]) for name in ("road_key", "road_section", "number_key", "place", "building_key")
    )
    road = mix(city, roads) * (roads != 0)
    house = mix(road, sections, numbers) * ((roads != 0) & (numbers != 0))
    name = mix(names, city) * (is_given(texts["place_key"]) & ~texts["is_chain"].to_numpy())
    codes = texts["county_code"].to_numpy()
    texts = with_columns(
        texts,
        building=buildings,
        road=road,
        house=house,
        name=name,
        name_key=texts["place_key"],
        door=mix(house, name, buildings, texts["door_code"].to_numpy()),
        county_code=np.where((codes == 0) & is_given(texts["county"]), -1, codes),
        is_district=texts["is_district"].to_numpy() & ~texts["is_outlying"].to_numpy(),
    )
    of_roads = with_columns(texts, topic=road, is_of_name=False).filter(road != 0)
    of_names = with_columns(texts, topic=name, is_of_name=True).filter(name != 0)
    return pa.concat_tables(conformed(table, SIGHTINGS) for table in (of_roads, of_names))


def _teachers(
    seen: pa.Table, groups: np.ndarray, values: np.ndarray, witnesses: int, agreement: float = _AGREEMENT
) -> np.ndarray:
    """For each sighting, the row of one that has the value that its group agrees on, or -1. A 0 is no value."""
    rows = np.flatnonzero((values != 0) & (groups != 0))
    votes = pa.table({"group": groups[rows], "value": values[rows], "door": seen["door"].take(rows), "row": rows})
    votes = distinct_rows(votes, ["group", "value", "door"])
    for_value = Groups(votes, "group", "value").size()
    agreed = votes.filter((for_value >= witnesses) & (for_value >= agreement * Groups(votes, "group").size()))
    return agreed["row"].take(pc.index_in(groups, agreed["group"].combine_chunks())).fill_null(-1).to_numpy()


def _shortest_forms(seen: pa.Table) -> pa.Array:
    """For each name at a house, the shortest there that it holds: 嘉华 for 金隅嘉华. Empty for other sightings."""
    is_at_house = ~seen["is_of_name"].to_numpy() & (seen["house"].to_numpy() != 0) & (seen["name"].to_numpy() != 0)
    named = seen.select(["house", "name_key"]).filter(is_at_house)
    at_house = defaultdict(set)
    pairs = list(zip(named["house"].to_pylist(), named["name_key"].to_pylist(), strict=True))
    for house, name in pairs:
        at_house[house].add(name)
    shortest = {}
    for house, names in at_house.items():
        for name in names:
            pieces = (
                name[start : start + size] for size in range(2, len(name)) for start in range(len(name) - size + 1)
            )
            shortest[house, name] = next(filter(names.__contains__, pieces), name) if len(names) > 1 else name
    forms = pa.array(map(shortest.get, pairs), pa.string())
    return pc.replace_with_mask(pa.repeat("", len(seen)), is_at_house, forms)


def _tie(seen: pa.Table) -> tuple[np.ndarray, pa.Array]:
    """The house and the name of each sighting that has only one of them, if the other follows from it."""
    is_of_name, road, house, name = (seen[column].to_numpy() for column in ("is_of_name", "road", "house", "name"))
    forms = _shortest_forms(seen)
    of_name = _teachers(seen, name * is_of_name, house, _WITNESSES_OF_A_TIE, _AGREEMENT_ON_A_HOUSE)
    of_house = _teachers(seen, house * ~is_of_name, short_hashes(forms), _WITNESSES_OF_A_TIE, _AGREEMENT_ON_A_NAME)
    lacks_house = (of_name >= 0) & (house == 0) & ((road == 0) | (road == road[of_name]))
    lacks_name = (of_house >= 0) & ~is_given(seen["name_key"])
    names = pc.if_else(lacks_name, forms.take(np.maximum(of_house, 0)), only_where(lacks_house, seen["name_key"]))
    return np.select([lacks_house, lacks_name], [house[of_name], house], 0), names


def _lacks_room(seen: pa.Table, spot: np.ndarray) -> np.ndarray:
    """It stops at a building, and others go on inside that building."""
    building, has_door = seen["building"].to_numpy(), seen["has_door"].to_numpy()
    has_doors = Groups(with_columns(seen, spot=spot), "spot", "building").any(has_door)
    return (spot != 0) & (building != 0) & ~has_door & has_doors


@stage(reads=[SIGHTINGS], writes=[LESSONS, COUNTS])
def learn(seen: pa.Table) -> tuple[pa.Table, ...]:
    """By topic."""
    is_of_name, topic, house, codes = (
        seen[name].to_numpy() for name in ("is_of_name", "topic", "house", "county_code")
    )
    spot = np.where(is_of_name, topic, house)
    counties = np.maximum(codes, 0)
    of_spot = _teachers(seen, spot, counties, _WITNESSES)
    of_road = _teachers(seen, topic * ~is_of_name, counties, _WITNESSES_OF_A_ROAD, agreement=1)
    # Each county has its own 人民路, and a bare city means its urban districts. So a road alone teaches only those.
    of_road = np.where(seen["is_district"].to_numpy()[of_road], of_road, -1)
    of_county = np.select([codes != 0, of_spot >= 0], [-1, of_spot], of_road)
    code = np.where(of_county >= 0, counties[of_county], codes)

    townships = short_hashes(seen["township"])
    of_township = _teachers(seen, spot, mix(townships, codes) * (townships != 0), _WITNESSES)
    of_township = np.where((townships == 0) & (codes[of_township] == code), of_township, -1)

    tie_house, tie_name = _tie(seen)
    lacks_room = _lacks_room(seen, spot)
    lessons = with_columns(
        seen.select(["text_hash", "topic"]),
        county_code=code,
        county=seen["county"].take(pa.array(of_county, mask=of_county < 0)).fill_null(""),
        township=seen["township"].take(pa.array(of_township, mask=of_township < 0)).fill_null(""),
        tie_house=tie_house,
        tie_name=tie_name,
        lacks_room=lacks_room,
    )
    totals = counts(counties=(of_county >= 0).sum(), townships=(of_township >= 0).sum(), ties=(tie_house != 0).sum())
    return lessons.filter((of_county >= 0) | (of_township >= 0) | (tie_house != 0) | lacks_room), totals


@stage(reads=[SIGHTINGS], writes=[SIGHTINGS, LESSONS, COUNTS])
def learn_and_keep(seen: pa.Table) -> tuple[pa.Table, ...]:
    """By topic. The register stores the sightings in these partitions."""
    return seen, *learn(seen)


@stage(reads=[["text_hash", "lacks_room"]], writes=[part_of(LESSONS, ["text_hash"])])
def roomless(lessons: pa.Table) -> pa.Table:
    return lessons.filter(lessons["lacks_room"])


def fills(lessons: pa.Table) -> pa.Table:
    """For each text, what its road and its name teach, unless they disagree on the county."""
    lessons = lessons.filter(is_given(lessons["county"]) | is_given(lessons["township"]))
    of_text = Groups(lessons, "text_hash")
    lessons = lessons.filter(of_text.min(lessons["county_code"]) == of_text.max(lessons["county_code"]))
    return best_of_each(lessons, ["text_hash"], ["-township", "-county"]).select(["text_hash", *_FILLED])


@stage(
    reads=[["text_hash", "place_hash"], ["text_hash", "address", "row_name", "scope", "place_key", *_REST], LESSONS],
    writes=[HALVES],
)
def halves(leaders: pa.Table, texts: pa.Table, lessons: pa.Table) -> pa.Table:
    """By text. The leaders that have a tie. Their `tied_door` is equal if all else that they say is equal too."""
    tied = join(join(lessons.filter(pc.field("tie_house") != 0), leaders, "text_hash"), texts, "text_hash")
    rest = (short_hashes(tied[name]) for name in _REST)
    tied_door = mix(*(tied[name].to_numpy() for name in ("tie_house", "scope")), *rest)
    return with_columns(tied, tied_door=tied_door, has_name=is_given(tied["place_key"]))


def as_scored(one: pa.Table, other: pa.Table) -> pa.Table:
    """Two tables of HALVES, row by row, as far as their names agree. The lesser place comes first, as in any pair."""
    names = zip(one["tie_name"].to_pylist(), other["tie_name"].to_pylist(), strict=True)
    agree = np.array([a in b or b in a for a, b in names], bool)
    one = one.filter(agree)
    other = other.filter(agree)
    is_first = one["place_hash"].to_numpy() < other["place_hash"].to_numpy()
    sides = {}
    for name, column in (
        ("text_hash", "text_hash"),
        ("place", "place_hash"),
        ("address", "address"),
        ("name", "row_name"),
    ):
        sides[f"{name}_a"] = pc.if_else(is_first, one[column], other[column])
        sides[f"{name}_b"] = pc.if_else(is_first, other[column], one[column])
    pairs = with_columns(pa.table(sides), score=_LEARNT_SCORE, relation=SAME, rule=Rule.LEARNT.value, metres=np.nan)
    nothing = {field.name: pa.scalar(0).cast(field.type) for field in SCORED if field.name not in pairs.column_names}
    return conformed(with_columns(pairs, **nothing), SCORED)


@stage(reads=[HALVES], writes=[SCORED])
def learnt_pairs(tied: pa.Table) -> pa.Table:
    """By tied door. Each half is paired with the first one of the other kind."""
    doors, has_name = tied["tied_door"].to_numpy(), tied["has_name"].to_numpy()
    kinds = mix(doors, has_name)
    firsts = first_of_each(kinds, tied["place_hash"].to_numpy())
    partner = pc.index_in(mix(doors, ~has_name), pa.array(kinds[firsts]))
    pairs = as_scored(tied.filter(partner.is_valid()), tied.take(firsts[partner.drop_null().to_numpy()]))
    return distinct_rows(pairs, ["place_a", "place_b"])
