"""An append beside a full run, and a served lookup beside a call of /similarity."""

from itertools import cycle
from pathlib import Path

import pandas as pd
import pyarrow as pa
import uvloop

from address_align import Result
from address_align.settings import Settings
from benchmarks.load import load, post, running_server
from benchmarks.runs import ALIGN, TwoRuns, timed_run, write_input


def _share_as_in_a_full_run(scratch: Path) -> float:
    """Of the appended rows, the share whose entity has the very rows that a full run gives it."""
    appended = Result(scratch / "appended")
    ids = pd.concat([Result(scratch / "eve").records, appended.records]).set_index("id").entity_id.sort_index()
    survivors = dict(appended.aliases.to_numpy())
    ids = ids.map(lambda own: survivors.get(own, own))
    hashes = pd.Series(pd.util.hash_array(ids.index.to_numpy()), ids.index)
    members = hashes.groupby(ids).transform("sum")
    full_members = hashes.groupby(Result(scratch / "full").records.entity_id).transform("sum")
    return (members == full_members)[appended.records.id].mean()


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
    full, _, is_new = runs
    new_rows = write_input(addresses, scratch / "new.parquet", is_new)
    append = timed_run(new_rows, scratch / "appended", settings, "--append", "--previous", str(scratch / "eve"))
    print(
        f"\nAn append of {is_new.sum():,} rows: {append.seconds:.1f} s and {append.gib:.2f} GiB, which is "
        f"{append.seconds / full.seconds:.2f} of the {full.seconds:.1f} s of a full run. "
        f"{_share_as_in_a_full_run(scratch):.2%} of them are in a full run's entities."
    )
    _measure_lookups(scratch / "eve", addresses.filter(is_new).fill_null("").to_pylist(), seconds)
