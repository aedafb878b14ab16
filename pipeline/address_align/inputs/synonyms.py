"""Reading a user's synonyms: columns name, same_as and, if they hold in one city only, city."""

from address_align.errors import InputError
from address_align.inputs.columns import ColumnCheck, as_text
from address_align.inputs.source import Source
from address_align.parsing.normalise import fold
from address_align.parsing.parser import Parser
from address_align.parsing.row_names import MAX_NAME_LENGTH
from address_align.parsing.synonyms import ANY_CITY, SHORTEST_NAME, Synonym, Synonyms

MOST_SYNONYMS = 100_000


def _texts(source: Source) -> dict[str, list[str]]:
    check = ColumnCheck(source.schema, source.rows)
    found = {role: check.named({role}) for role in ("name", "same_as", "city")}
    if not found["name"] or not found["same_as"]:
        raise InputError(f"The synonyms need columns name and same_as, and have {check.listing}.")
    columns = {role: names[0] for role, names in found.items() if names}
    table = source.read(list(columns.values()))
    texts = {role: as_text(table[name]).fill_null("").to_pylist() for role, name in columns.items()}
    return {role: list(map(fold, texts.get(role, [""] * len(table)))) for role in found}


def _cities(typed: list[str], parser: Parser) -> list[str]:
    """杭州 and 浙江省杭州市 are both 杭州市."""
    distinct = sorted(set(typed) - {ANY_CITY})
    cities = dict(zip(distinct, parser(distinct).table["city"].to_pylist(), strict=True))
    for row, text in enumerate(typed, 1):
        if text and not cities[text]:
            raise InputError(f"Row {row} of the synonyms has {text!r}, which is no city. Mend it, or leave it empty.")
    return [cities.get(text, ANY_CITY) for text in typed]


def read_synonyms(source: Source, parser: Parser) -> Synonyms:
    if source.rows > MOST_SYNONYMS:
        raise InputError(f"The synonyms have {source.rows:,} rows, and the limit is {MOST_SYNONYMS:,}. Remove some.")
    texts = _texts(source)
    sides = zip(texts["name"], texts["same_as"], _cities(texts["city"], parser), strict=True)
    rows = [Synonym(name, same_as, city, row) for row, (name, same_as, city) in enumerate(sides, 1)]
    for row in rows:
        if not all(SHORTEST_NAME <= len(name) <= MAX_NAME_LENGTH for name in (row.name, row.same_as)):
            raise InputError(
                f"Row {row.row} of the synonyms needs a name and a same_as of {SHORTEST_NAME} to {MAX_NAME_LENGTH} "
                "characters each. Mend or remove it."
            )
    return Synonyms.of([row for row in rows if row.name != row.same_as])
