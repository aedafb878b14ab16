"""Making a result's index, and making it again from the addresses that the result has stored."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from address_align.errors import InputError
from address_align.fingerprints import code_fingerprint, fingerprint
from address_align.flows.earlier import all_files, in_partitions
from address_align.flows.extras import count_values, settled
from address_align.flows.job import Job
from address_align.flows.reading import parse
from address_align.flows.searching import count_widespread
from address_align.flows.tables import Table, files_of, view
from address_align.inputs.extras import ExtraColumns
from address_align.matching.model import Model
from address_align.parsing.parser import Parser
from address_align.settings import Settings
from address_align.stages.history import all_rows, keyed_texts, stored_leaders
from address_align.stages.ids.ledger import ADDRESSES, KNOWN_MARKS
from address_align.stages.index import index_entries, sort_index
from address_align.stages.marks import STORED_ROWS
from address_align.stages.parse import TEXTS, as_typed
from address_align.store.parts import StoredPart
from address_align.store.state import KEPT_TABLES, Previous, State, damaged_ledger

_MADE_AGAIN = ("texts", "index", "terms", "values")
_CHECKS_AT_ONCE = 4


def index_key(model: Model, settings: Settings) -> str:
    """A result's parses and index serve new addresses while this stays the same."""
    return fingerprint(code_fingerprint(), model.tagger, model.synonyms, settings.level, settings.merge_equal_vague)


def entries_of(job: Job, indexed: Table, texts: Table) -> Table:
    """Both are by text."""
    return view(partial(index_entries, merge_vague=job.settings.merge_equal_vague), indexed, texts)


def index_of(job: Job, indexed: Table, texts: Table) -> Table:
    return job.run(sort_index, entries_of(job, indexed, texts).by("slot"))


def require_index(previous: Previous) -> None:
    if "index" not in previous.state.tables:
        raise InputError(
            f"{previous.folder} was written by a release that kept no index. "
            "Run `align run` on the whole table once more, without --append. The ids will stay."
        )


def _damaged(state: State, names: tuple[str, ...]) -> list[StoredPart]:
    files = [file for name in names if name in state.tables for file in state.files(name)]
    with ThreadPoolExecutor(_CHECKS_AT_ONCE) as pool:
        are_whole = list(pool.map(StoredPart.is_whole, files))
    return [file for file, is_whole in zip(files, are_whole, strict=True) if not is_whole]


def is_stale(previous: Previous, model: Model, settings: Settings) -> bool:
    """Whether the stored addresses must be parsed and indexed again. A damaged ledger is refused."""
    require_index(previous)
    if damaged := _damaged(previous.state, KEPT_TABLES):
        raise damaged_ledger(damaged[0].file)
    return previous.state.keys["index"] != index_key(model, settings) or bool(_damaged(previous.state, _MADE_AGAIN))


def reindexed(
    job: Job, previous: Previous, parser: Parser, parse_again: bool, new_texts: Table | None = None
) -> tuple[Previous, Table, list[str]]:
    """The result with its terms counted anew, among the `new_texts` too, and with each table in whole partitions.

    Also gives the TEXT_ROWS of its places, and warnings.
    """
    state = previous.state
    with job.stage("history", steps=3) as counts:
        addresses = in_partitions(job, state, "addresses", ADDRESSES)
        if parse_again:
            texts, _, totals = parse(job, view(as_typed, addresses), parser)
            counts |= totals
        else:
            texts = job.run(all_rows(TEXTS), in_partitions(job, state, "texts", TEXTS))
        tables = {
            "addresses": job.run(all_rows(ADDRESSES), addresses),
            "texts": texts,
            "rows": job.run(all_rows(STORED_ROWS), all_files(state, "rows", STORED_ROWS).by("mark")),
        }
        counts["rows"] = previous.run["all_rows"]

    counted = texts + new_texts if new_texts else texts
    warnings: list[str] = []
    if ExtraColumns.as_named(job.settings).are_weighed:
        tables["values"], warnings = count_values(job, counted, counted)
        texts = settled(job, texts, tables["values"])
    tables["terms"] = count_widespread(job, counted, counted)
    with job.stage("index", steps=3) as counts:
        counts["entities"] = previous.run["entities"]
        marks = in_partitions(job, state, "marks", KNOWN_MARKS)
        leaders = job.run(stored_leaders, view(keyed_texts, texts, marks).by("key"))
        leaders = job.run(all_rows(leaders.schema), leaders.by("text_hash"))
        tables["index"] = index_of(job, leaders, texts)

    keys = state.keys | {"index": index_key(job.model, job.settings)}
    if parse_again:  # These parses are of cleaned addresses, so a full run must not take them for its own.
        keys.pop("texts", None)
    state = replace(state, tables=state.tables | files_of(tables), additions={}, keys=keys, synonyms=parser.synonyms)
    return replace(previous, state=state), leaders, warnings
