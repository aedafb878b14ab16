"""Whether ids or quality drift over many nights of a rolling input.

    python jobs/simulate_nights.py [--input TABLE --truth-column NAME] [--nights 30] [--append]

Each row arrives on a random day and stays for a window of days, so places come, go and come back in other words. Each
night is run on from the last, and also afresh for comparison. With --append, rows stay for ever, and each night is
given only its own.
"""

import argparse
import tempfile
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd

from address_align import Result, dedupe
from address_align.evaluation.measures import cluster_quality

SAMPLE = Path(__file__).parents[1] / "data/samples/addresses.parquet"


def members(records: pd.DataFrame) -> dict[frozenset, str]:
    return {frozenset(rows): str(entity) for entity, rows in records.groupby("entity_id").row}


def with_current_ids(records: pd.DataFrame, result: Result) -> pd.DataFrame:
    survivors = dict(result.aliases.to_numpy())
    ids = records.entity_id.map(lambda own: survivors.get(own, own))
    return records.assign(entity_id=ids, entity_size=ids.map(ids.value_counts()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--input", default=SAMPLE, help="a Parquet table with a column `address`")
    parser.add_argument("--truth-column", default="true_door", help="rows of one place have one value here")
    parser.add_argument("--level", default="door")
    parser.add_argument("--nights", type=int, default=30)
    parser.add_argument("--window", type=int, default=10, help="days that a row stays")
    parser.add_argument("--append", action="store_true")
    options = parser.parse_args()
    table = pd.read_parquet(options.input)
    table = pd.DataFrame({"row": range(len(table)), "address": table.address, "truth": table[options.truth_column]})
    window = options.nights if options.append else options.window
    first_day = 0 if options.append else 1 - window
    day = np.random.default_rng(0).integers(first_day, options.nights, len(table))
    appended: list[pd.DataFrame] = []
    settings = {"id_column": "row", "level": options.level, "engine": "local"}
    before: dict[frozenset, str] = {}
    id_of_place: dict[object, str] = {}
    place_of_id: dict[str, set] = {}
    print("night    rows  as a full run  untouched kept  known places kept  ids moved     F1")
    with tempfile.TemporaryDirectory() as scratch:
        for night in range(options.nights):
            tonight = table[(day <= night) & (day > night - window)].reset_index(drop=True)
            with redirect_stderr(StringIO()):
                given = table[day == night] if options.append else tonight
                result = dedupe(given, append=options.append, output=f"{scratch}/out", **settings)
                full = members(dedupe(tonight, **settings).records)
            records = result.records
            if options.append:
                appended.append(records)
                records = with_current_ids(pd.concat(appended, ignore_index=True), result)
            now, usable = members(records), records[records.address_status == "ok"]
            as_full = sum(len(rows) for rows in now if rows in full) / len(records)
            untouched = [now[rows] == entity for rows, entity in before.items() if rows in now] or [True]
            places = usable.groupby("truth").entity_id.agg(set)
            kept = [id_of_place[place] in ids for place, ids in places.items() if place in id_of_place] or [True]
            entities = usable.groupby("entity_id").truth.agg(set)
            moved = sum(not (truths & place_of_id.get(str(entity), truths)) for entity, truths in entities.items())
            pairwise, _ = cluster_quality(*(pd.factorize(usable[name])[0] for name in ("truth", "entity_id")))
            figures = (
                f"{as_full:13.4f}  {np.mean(untouched):14.4f}  {np.mean(kept):17.4f}  {moved:9}  {pairwise.f1:.3f}"
            )
            print(f"{night + 1:5} {len(records):7}  {figures}", flush=True)
            largest = usable.sort_values("entity_size").drop_duplicates("truth", keep="last")
            id_of_place |= dict(zip(largest.truth, largest.entity_id, strict=True))
            before, place_of_id = now, place_of_id | dict(entities)


if __name__ == "__main__":
    main()
