"""A result's register as the inputs of steps, and the fingerprints that say which of its work still holds."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from address_align.engine.job import Job
from address_align.engine.steps import Step
from address_align.engine.tables import Part, Shared, Table, read_by
from address_align.fingerprints import fingerprint, matching_fingerprint
from address_align.matching.model import Model
from address_align.parsing.parser import Parser
from address_align.settings import Settings
from address_align.stages.ids.ledger import ADDRESSES, IDS, MARKS
from address_align.stages.stage import unchanged
from address_align.store.earlier_formats import ledger_readers
from address_align.store.sorted_files import DamagedFile
from address_align.store.state import Previous, damaged_ledger
from address_align.store.tables import TABLES


class Ledger(NamedTuple):
    """What a run needs to carry ids on."""

    ids: Table | Shared  # by id
    marks: Table | Shared  # by mark
    addresses: Table | Shared  # by text
    taken: Table | Shared  # Each of the ids that a new entity's hash could be. An update has only some in `ids`.
    next_born: int


NO_LEDGER = Ledger(Shared.empty(IDS), Shared.empty(MARKS), Shared.empty(ADDRESSES), Shared.empty(IDS), next_born=0)


def keys_of_work(model: Model, parser: Parser, settings: Settings) -> dict[str, str]:
    """Stored parses and scores are used again while their keys stay the same."""
    code = matching_fingerprint()
    return {
        "texts": fingerprint(code, parser.tagger, parser.boilerplate, parser.synonyms, settings.levels),
        "scores": fingerprint(code, model.fingerprint, settings.level),
        "register": register_key(model, settings),
    }


def register_key(model: Model, settings: Settings) -> str:
    decision = settings.model_dump(include={"threshold", "merge_equal_vague", "distance_tolerance", "learn"})
    return fingerprint(matching_fingerprint(), model.fingerprint, model.synonyms, settings.levels, decision)


def is_up_to_date(previous: Previous, model: Model, settings: Settings) -> bool:
    """Whether its parses, index and scored pairs are those that this run would make."""
    return previous.state.keys.get("register") == register_key(model, settings) and not previous.damaged_files(*TABLES)


def _unless_damaged(read: Part, instead: Callable[[DamagedFile, list[str]], pa.Table], columns: list[str]) -> pa.Table:
    try:
        return read(columns)
    except DamagedFile as error:
        return instead(error, columns)


def _refuse_or_do_without(name: str, error: DamagedFile, columns: list[str]) -> pa.Table:
    if not TABLES[name].can_be_made_again:
        raise damaged_ledger(error.args[0]) from None
    return TABLES[name].schema.empty_table().select(columns)


def in_partitions(job: Job, previous: Previous, name: str) -> Table:
    """A stored table, by the first column that it is sorted by."""
    ranges = (previous.state.tables[name].range(number, job.partitions) for number in range(job.partitions))
    instead = partial(_refuse_or_do_without, name)
    return Table(TABLES[name].schema, [partial(_unless_damaged, read, instead) for read in ranges])


def reusable(job: Job, previous: Previous | None, name: str, keys: dict[str, str]) -> Table | Shared:
    """Earlier work, if the same code, settings and model made it. Otherwise no rows."""
    if previous and previous.state.keys.get(name) == keys[name] and job.named(name) in previous.state.tables:
        return in_partitions(job, previous, job.named(name))
    return Shared.empty(TABLES[name].schema)


def ledger_of(job: Job, previous: Previous | None) -> Ledger:
    names = (job.named("ids"), job.named("marks"), "addresses")
    if previous is None or (job.is_above and names[0] not in previous.state.tables):
        return NO_LEDGER
    if not previous.state.tables:
        return _upgraded_ledger(job, previous)
    for file in previous.damaged_files(*names):
        raise damaged_ledger(file)
    ids, marks, addresses = (in_partitions(job, previous, name) for name in names)
    return Ledger(ids, marks, addresses, ids, previous.state.next_born)


def _upgraded_ledger(job: Job, previous: Previous) -> Ledger:
    """The one step that knows of earlier formats. The run that follows writes the register in today's."""
    steps = {}
    for name, readers in ledger_readers(previous.folder, previous.run).items():
        schema, key, *_ = TABLES[name]
        steps[name] = Step(unchanged(schema), [read_by(schema, readers).by(key)])
    tables = job.run_together(steps)
    last_born = max(part(["born"])["born"].to_numpy().max(initial=-1) for part in tables["ids"].parts)
    return Ledger(**tables, taken=tables["ids"], next_born=int(last_born) + 1)
