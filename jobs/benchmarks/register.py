"""An append and an upsert beside a full run, and a served lookup beside a call of /similarity."""

from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import uvloop

from address_align import Result
from address_align.settings import Settings
from benchmarks.load import load, post, running_server
from benchmarks.runs import ALIGN, TwoRuns, timed_run, write_input


def _entity_ids(result: Path) -> pd.Series:
    return Result(result).assignments.set_index("id").entity_id


def _in_the_same_entity(ids: pd.Series, other_ids: pd.Series) -> pd.Series:
    """For each row, whether its two entities have the very same rows."""
    hashes = pd.Series(pd.util.hash_array(ids.index.to_numpy()), ids.index)
    return hashes.groupby(ids).transform("sum") == hashes.groupby(other_ids).transform("sum")


def _update(changes: Path, whole_table: Path, runs: TwoRuns, settings: Settings, *flags: str) -> tuple[pd.Series, ...]:
    """Prints its time. Gives each row's id after the update, and after a night with the whole table."""
    scratch = changes.parent
    after_eve = ("--previous", str(scratch / "eve"))
    update = timed_run(changes, changes.with_suffix(".updated"), settings, *flags, *after_eve)
    timed_run(whole_table, changes.with_suffix(".whole"), settings, *after_eve)
    rows = pq.read_metadata(changes).num_rows
    print(
        f"\n{flags[0]} of {rows:,} rows: {update.seconds:.1f} s and {update.gib:.2f} GiB, "
        f"which is {update.seconds / runs.full.seconds:.3f} of the {runs.full.seconds:.1f} s of a full run."
    )
    ids, whole_ids = (_entity_ids(changes.with_suffix(suffix)) for suffix in (".updated", ".whole"))
    print(f"{_in_the_same_entity(ids, whole_ids).mean():.3%} of all rows are in a full run's entities.")
    return ids, whole_ids


def _measure_append(runs: TwoRuns, addresses: pa.ChunkedArray, settings: Settings, scratch: Path) -> None:
    new_rows = write_input(addresses, scratch / "new.parquet", runs.is_new)
    ids, whole_ids = _update(new_rows, runs.all_rows, runs, settings, "--append")
    belongs = runs.is_new & whole_ids.isin(_entity_ids(scratch / "eve"))
    print(
        f"{belongs.sum():,} of its rows belong to a known entity, and {(ids == whole_ids)[belongs].mean():.2%} "
        "of those get the id that a full run gives."
    )


def _measure_upsert(runs: TwoRuns, addresses: pa.ChunkedArray, settings: Settings, scratch: Path) -> None:
    """A third of its rows are new, a third give a stored row an address that is new, and a third delete one."""
    table = pd.DataFrame({"id": np.arange(len(addresses)), "address": addresses.to_pandas()})
    stored = table[~runs.is_new]
    new, moved_to, spare = np.array_split(np.flatnonzero(runs.is_new), 3)
    changed, deleted = np.split(
        stored.id.sample(len(moved_to) + len(spare), random_state=0).to_numpy(), [len(moved_to)]
    )
    written = pd.concat([table.iloc[new], table.iloc[moved_to].assign(id=changed)])
    changes = pd.concat([written.assign(deleted=False), table.iloc[deleted].assign(deleted=True)])
    changes.to_parquet(scratch / "changes.parquet", index=False)
    after = pd.concat([stored[~stored.id.isin(changes.id)], written])
    after.to_parquet(scratch / "after.parquet", index=False, row_group_size=100_000)
    flags = ("--upsert", "--deleted-column", "deleted")
    _update(scratch / "changes.parquet", scratch / "after.parquet", runs, settings, *flags)


def _measure_lookups(result: Path, addresses: list[str], seconds: float) -> None:
    """The result has not seen these rows. Each pair for /similarity differs in one word, so the model must judge it."""
    lookups = [post("/lookup", {"address": address}) for address in addresses]
    pairs = [post("/similarity", {"addr1": address, "addr2": f"{address}商行"}) for address in addresses]
    with running_server([ALIGN, "serve", "--result", str(result)], lookups[0]) as (port, server):
        _, similarity, _ = uvloop.run(load(port, cycle(pairs), 1, seconds))
        rate, median, slow = uvloop.run(load(port, cycle(lookups), 1, seconds))
        rate_of_many, _, _ = uvloop.run(load(port, cycle(lookups), 32, seconds))
        memory = [process.memory_full_info() for process in (server, *server.children())]
    print(
        f"/lookup: median {median:.1f} ms, mean {1000 / rate:.1f} ms and P99 {slow:.1f} ms. "
        f"The median is {median / similarity:.1f} times that of /similarity, {similarity:.1f} ms. "
        f"With 32 connections, {rate_of_many:,.0f} a second."
    )
    print(
        f"The server with its workers holds {sum(getattr(each, 'pss', each.rss) for each in memory) / 2**30:.2f} GiB."
    )


def measure(runs: TwoRuns, addresses: pa.ChunkedArray, settings: Settings, seconds: float, scratch: Path) -> None:
    _measure_append(runs, addresses, settings, scratch)
    _measure_upsert(runs, addresses, settings, scratch)
    _measure_lookups(scratch / "eve", addresses.filter(runs.is_new).fill_null("").to_pylist(), seconds)
