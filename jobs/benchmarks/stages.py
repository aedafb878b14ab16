"""Each stage of a whole run and of the next night."""

from pathlib import Path

import pandas as pd

from address_align.settings import Settings
from benchmarks.runs import Timed, TwoRuns, stages_of, timed_run


def _members(result: Path) -> pd.DataFrame:
    """For each row, its entity's id and a sum that stands for the set of its rows."""
    records = pd.read_parquet(result / "records", columns=["id", "entity_id"]).set_index("id")
    hashes = pd.Series(pd.util.hash_array(records.index.to_numpy()), records.index)
    return records.assign(members=hashes.groupby(records.entity_id).transform("sum"))


def _print_night(scratch: Path, full: Timed, night: Timed) -> None:
    full_stages = stages_of(scratch / "full")
    night_stages = stages_of(scratch / "night")
    print("\n                 seconds    GiB   seconds with 1% new")
    for name, stage in full_stages.items():
        print(f"{name:<16}{stage['seconds']:8.1f} {full.gib_by_stage[name]:6.2f} {night_stages[name]['seconds']:9.1f}")
    print(f"{'whole':<16}{full.seconds:8.1f} {full.gib:6.2f} {night.seconds:9.1f}")

    eve, tonight, afresh = (_members(scratch / name) for name in ("eve", "night", "full"))
    untouched = eve.members == tonight.members[eve.index]
    kept_their_id = (eve.entity_id == tonight.entity_id[eve.index])[untouched].mean()
    scored = night_stages["score"]["pairs_by_model"] / max(full_stages["score"]["pairs_by_model"], 1)
    print(
        f"With 1% new: {night.seconds / full.seconds:.0%} of the seconds, and {scored:.1%} of the scored pairs. "
        f"{(tonight.members == afresh.members).mean():.3%} of rows are in a full run's entities, "
        f"and {kept_their_id:.3%} of untouched ones keep their id."
    )


def measure(runs: TwoRuns, settings: Settings, scratch: Path) -> None:
    full, all_rows, is_new = runs
    print(f"\n{len(is_new):,} rows: {full.seconds:.1f} s and {full.gib:.2f} GiB")
    night = timed_run(all_rows, scratch / "night", settings, "--previous", str(scratch / "eve"))
    _print_night(scratch, full, night)


def measure_nested(runs: TwoRuns, settings: Settings, scratch: Path) -> None:
    nested = timed_run(runs.all_rows, scratch / "nested", settings, "--nested")
    learning = stages_of(scratch / "full")["learn"]["seconds"]
    print(
        f"\nWith --nested: {nested.seconds:.1f} s and {nested.gib:.2f} GiB, "
        f"which is {nested.seconds / runs.full.seconds:.2f} times the {runs.full.seconds:.1f} s without. "
        f"Learning takes {learning / runs.full.seconds:.1%} of that plain run."
    )
