"""Tonight's run into a dated folder, with its ids carried on from the last whole night.

    python jobs/nightly.py --root s3://bucket/aligned --input s3://bucket/orders --id-column order_id

Other flags go to `align run`, whose exit code this has. A night that is already whole is not run again, so a
scheduler may retry freely. With --append, the input is only the night's new rows. A night that would retire more than
half of the ids is refused, unless --max-retired says otherwise.
"""

import argparse
import re
import signal
import subprocess
import sys
from datetime import date
from pathlib import Path

from address_align import AlignError
from address_align.location import Location
from address_align.settings import load_settings
from address_align.store.folder import DATE, dated_results, read_run
from address_align.store.locks import locked
from address_align.store.workspace import WORK

_MOST_RETIRED = "0.5"


def _config_has_limit(flags: list[str]) -> bool:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--config")
    return load_settings(parser.parse_known_args(flags)[0].config).max_retired is not None


def run_night(root: Location, night: str, flags: list[str]) -> int:
    nights = dated_results(root)
    if night in nights:
        print(f"{root / night} is already whole.")
        return 0
    if nights and nights[-1] > night:
        raise AlignError(f"{nights[-1]} has already run, and ids only go forward. Give a later --night.")
    previous = ["--previous", str(root / nights[-1])] if nights and "--fresh" not in flags else []
    # A limit in the flags comes later, and so wins. One in a config would not, so then none is set here.
    limit = [] if _config_has_limit(flags) else ["--max-retired", _MOST_RETIRED]
    align = Path(sys.executable).with_name("align")
    run = subprocess.Popen([align, "run", "--output", str(root / night), *previous, *limit, *flags])
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: run.terminate())
    return run.wait()


def prune(root: Location, keep: int) -> None:
    """Remove older nights, and the work of those that never finished."""
    for old in dated_results(root)[:-keep]:
        (root / old / "run.json").remove()  # First, so that a half-removed night is not taken for a whole one.
        (root / old).remove()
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
        sys.exit(f"Error: {error}")
