"""Tonight's run into a dated folder, with its ids carried on from the last whole night.

    python jobs/nightly.py --root s3://bucket/aligned --input s3://bucket/orders --id-column order_id

Other flags go to `align run`, whose exit code this has. A night that is already whole is not run again, so a
scheduler may retry freely. With --append or --upsert, another input on the same day gets a folder of its own. A night
that would retire more than half of the ids is refused, unless --max-retired says otherwise.
"""

import argparse
import re
import signal
import subprocess
import sys
from datetime import date
from pathlib import Path

from address_align import AlignError, InputError
from address_align.location import Location
from address_align.settings import Settings, load_settings
from address_align.store.folder import DATE, dated_results, read_run
from address_align.store.locks import locked
from address_align.store.state import Previous
from address_align.store.workspace import WORK

_MOST_RETIRED = "0.5"


def _settings_of(flags: list[str]) -> Settings:
    """Those that this job must know."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--config")
    parser.add_argument("--max-retired", type=float)
    parser.add_argument("--append", action="store_true", default=None)
    parser.add_argument("--upsert", action="store_true", default=None)
    given = vars(parser.parse_known_args(flags)[0])
    return load_settings(given.pop("config"), **given)


def _run(output: Location, previous: Location | None, flags: list[str]) -> int:
    carried_on = ["--previous", str(previous)] if previous and "--fresh" not in flags else []
    limit = ["--max-retired", _MOST_RETIRED] if _settings_of(flags).max_retired is None else []
    align = Path(sys.executable).with_name("align")
    run = subprocess.Popen([align, "run", "--output", str(output), *carried_on, *limit, *flags])
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: run.terminate())
    return run.wait()


def _remove(result: Location) -> None:
    (result / "run.json").remove()  # First, so that a half-removed night is not taken for a whole one.
    result.remove()


def _update_again(root: Location, night: str, last: str, flags: list[str]) -> int:
    """Only a run can tell a retry from another input. So it runs, and a retry's result is removed again."""
    day, _, number = last.partition(".")
    output = root / f"{day}.{int(number or 1) + 1:03}"
    code = _run(output, root / last, flags)
    if code == 0 and len(Previous.open(output).state.batches) == len(Previous.open(root / last).state.batches):
        _remove(output)
        print(f"That input was counted before, so {output.name} was removed again. {root / night} is already whole.")
    return code


def run_night(root: Location, night: str, flags: list[str]) -> int:
    nights = dated_results(root)
    is_whole = any(name.startswith(night) for name in nights)
    if is_whole and _settings_of(flags).update_flag:
        return _update_again(root, night, nights[-1], flags)
    if is_whole:
        print(f"{root / night} is already whole.")
        return 0
    if nights and nights[-1] > night:
        raise InputError(f"{nights[-1]} has already run, and ids only go forward. Give a later --night.")
    return _run(root / night, root / nights[-1] if nights else None, flags)


def prune(root: Location, keep: int) -> None:
    """Remove older nights, and the work of those that never finished."""
    for old in dated_results(root)[:-keep]:
        _remove(root / old)
    for name in (entry.base_name for entry in root.entries()):
        if re.fullmatch(rf"\.{DATE}\.work", name) or (re.fullmatch(DATE, name) and (root / name / WORK).exists()):
            (root / name / WORK if read_run(root / name) else root / name).remove()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--root", required=True, help="the folder or S3 prefix that holds the nights")
    parser.add_argument("--night", type=date.fromisoformat, default=date.today(), help="default: today")
    parser.add_argument("--keep", type=int, default=0, help="remove all but this many whole nights; default: keep all")
    options, flags = parser.parse_known_args()
    root = Location.of(options.root).make_folder()
    with locked(root / "_lock", root):  # Two nights at once would both go on from the same one.
        code = run_night(root, options.night.isoformat(), flags)
        if code == 0 and options.keep > 0:
            prune(root, options.keep)
    return code


if __name__ == "__main__":
    try:
        sys.exit(main())
    except AlignError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
