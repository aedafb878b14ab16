"""Running steps in this process, one partition after another. A shuffled table is held in memory whole."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from address_align.flows.steps import Carried, Step, tools_of
from address_align.store.checkpoints import Receipt


def _partitions(carried: Carried) -> Callable[[int], pa.Table]:
    """A function that gives each partition's rows."""
    columns = carried.columns_read
    if carried.key is None:
        return lambda number: carried.parts[number](columns)
    rows = pa.concat_tables(part(columns) for part in carried.parts).combine_chunks()
    partitions = carried.key.partitions_of(rows)
    order = np.argsort(partitions, kind="stable")
    starts = np.searchsorted(partitions[order], np.arange(carried.key.count + 1))
    return lambda number: rows.take(order[starts[number] : starts[number + 1]])


class LocalEngine:
    name = "local"

    def run(self, step: Step) -> Iterator[Receipt]:
        inputs = [_partitions(carried) for carried in step.carried]
        tools = tools_of(step.tool)
        for task in step.tasks:
            yield task.run(step.stage, [rows_of(task.partition) for rows_of in inputs], tools)
