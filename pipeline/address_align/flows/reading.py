"""The first steps of `align run` and `align link`: from a table's rows to its distinct texts, and their parser."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from address_align.fingerprints import code_fingerprint, fingerprint
from address_align.flows.job import Job
from address_align.flows.tables import Shared, Shuffled, Table, read_by, view
from address_align.inputs.columns import AddressColumns
from address_align.inputs.extras import ExtraColumns
from address_align.inputs.rows import read_rows, repeated_id
from address_align.inputs.source import Source
from address_align.matching.boilerplate import SAMPLE_TEXTS, Boilerplate, find_boilerplate
from address_align.parsing.parser import Parser
from address_align.parsing.schema import MatchLevel
from address_align.stages.parse import TEXTS, parse_texts
from address_align.stages.read import TYPED_ROWS, count_copies, distinct_texts, first_repeated_id, first_two_of_each_id


class Given(NamedTuple):
    """An input whose columns have been found."""

    source: Source
    columns: AddressColumns
    extras: ExtraColumns

    def as_settings(self, prefix: str) -> dict[str, Any]:
        """The columns as the table spells them."""
        found = {"address_column": self.columns.address, "id_column": self.columns.id, "column_prefix": prefix}
        return found | self.extras.as_settings()


@dataclass(frozen=True)
class Rows:
    """An input that has been read once."""

    source: Source
    columns: AddressColumns
    hashes: Table  # ROWS, by chunk
    copies: Table  # TYPED_COPIES, by chunk
    layout: int  # changes when any row does
    warnings: list[str]

    def by_chunk(self, table: Table) -> Shuffled:
        return table.in_runs("chunk", 1, len(self.source.chunks))


def read(job: Job, table: Given) -> Rows:
    """Never resumed: only reading shows that the input is still the same."""
    source, columns, extras = table
    typed = read_by(TYPED_ROWS, [partial(read_rows, chunk, columns, extras) for chunk in source.chunks])
    hashes, copies, counts = job.run(count_copies, typed)
    warnings = extras.check_points(counts["points"], counts["swapped_points"], counts["impossible_points"])
    if columns.id is not None:
        repeats = job.run(first_repeated_id, view(first_two_of_each_id, hashes).by("id_hash")).collect()
        if len(repeats):
            first = repeats.sort_by("row").to_pylist()[0]
            raise repeated_id(source, columns.id, first["first_row"], first["row"])
    return Rows(source, columns, hashes, copies, counts["layout"], [*source.warnings, *warnings])


def texts_of(job: Job, rows: Rows) -> tuple[Table, Table]:
    """Its RAW_TEXTS and their OCCURRENCES, both by text."""
    raw, occurrences = job.run(distinct_texts, rows.copies.by("text_hash"))
    return raw, occurrences


def _sample(raw: Table) -> list[str]:
    """The texts with the lowest hashes, which are the same in any order of rows and any number of partitions."""
    sample: list[str] = []
    for texts in raw.each():
        sample += texts["raw_text"][: SAMPLE_TEXTS - len(sample)].to_pylist()
        if len(sample) == SAMPLE_TEXTS:
            break
    return list(dict.fromkeys(sample))  # Texts that differ in their extras can have one address.


def parser_for(job: Job, *raw_texts: Table) -> tuple[Parser, list[str]]:
    """The model's parser, which leaves out the boilerplate of these tables, and a warning about each such text."""
    found: dict[str, Boilerplate] = {}
    with job.stage("boilerplate", steps=1) as counts:
        for raw in raw_texts:
            found |= {each.text: each for each in find_boilerplate(_sample(raw), Parser(job.model.tagger))}
        counts["found"] = len(found)
    return replace(job.model.parser, boilerplate=tuple(found)), [each.warning for each in found.values()]


def parse(
    job: Job, raw_texts: Table, parser: Parser, earlier: Table | Shared | None = None
) -> tuple[Table, Table, dict[str, int]]:
    """The TEXTS, their ADDRESSES for the ledger, and counts. The `earlier` parses are not made again."""
    stage = partial(parse_texts, level=job.settings.level)
    tool = job.parser(parser, for_few_texts=isinstance(earlier, Table))
    texts, addresses, counts = job.run(stage, raw_texts, earlier or Shared.empty(TEXTS), tool=tool)
    return texts, addresses, counts.totals()


def parse_key(parser: Parser, level: MatchLevel) -> str:
    """Parses can be reused while this stays the same."""
    return fingerprint(code_fingerprint(), parser.tagger, parser.boilerplate, parser.synonyms, level)
