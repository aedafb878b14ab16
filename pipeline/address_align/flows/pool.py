"""Finding the stored entities that an append's rows could join. All else in the result is only copied."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from address_align.arrays import distinct
from address_align.flows.earlier import all_files
from address_align.flows.job import Job
from address_align.flows.tables import Shared, Table, view
from address_align.stages.history import KEYS, rows_having
from address_align.stages.ids.ledger import IDS, KNOWN_MARKS
from address_align.stages.index import INDEX, best_candidates, find_hits, probes_of
from address_align.stages.parse import TEXTS
from address_align.store.state import State


class Pool(NamedTuple):
    """Some whole families. Their tables are not in partitions yet."""

    families: Shared  # KEYS
    ids: Table
    marks: Table
    rows: Table
    texts: Table  # also those of tonight's texts that were stored before


def keys_of(job: Job, *columns: tuple[Table, str]) -> Shared:
    """The distinct values of these columns. They grow with the append, and not with the history."""
    values = [distinct(part([name])[name].to_numpy()) for table, name in columns for part in table.parts]
    return job.share(pa.table([distinct(np.concatenate(values))], schema=KEYS))


def _having(job: Job, table: Table, column: str, keys: Shared) -> Table:
    return job.run(rows_having(table.schema, column), table, keys)


def _candidates(job: Job, state: State, new_texts: Table) -> Table:
    probes = view(partial(probes_of, merge_vague=job.settings.merge_equal_vague), new_texts)
    hits = job.run(find_hits, all_files(state, "index", INDEX), job.share(probes.collect()))
    return job.run(best_candidates, hits.by("query"))


def find_pool(job: Job, state: State, stored_rows: Table, new_texts: Table, new_marks: Table, ruled: Table) -> Pool:
    """The families of the index's candidates, of the texts that overrides name, and of marks that come again."""
    near_texts = keys_of(job, (_candidates(job, state, new_texts), "text_hash"), (ruled, "text_hash"))
    near_rows = _having(job, stored_rows, "text_hash", near_texts)

    all_marks = all_files(state, "marks", KNOWN_MARKS)
    near_marks = _having(job, all_marks, "mark", keys_of(job, (near_rows, "mark"), (new_marks, "mark")))
    families = keys_of(job, (near_marks, "family"))

    ids = _having(job, all_files(state, "ids", IDS), "family", families)
    marks = _having(job, all_marks, "family", families)
    rows = _having(job, stored_rows, "mark", keys_of(job, (marks, "mark")))
    wanted_texts = keys_of(job, (rows, "text_hash"), (new_texts, "text_hash"))
    texts = _having(job, all_files(state, "texts", TEXTS), "text_hash", wanted_texts)
    return Pool(families, ids, marks, rows, texts)
