"""Tonight's run into a dated folder, with its ids carried on from the last whole night.

    python jobs/nightly.py --root s3://bucket/aligned --input s3://bucket/orders --id-column order_id

Other flags go to `align run`, whose exit code this has. A night that is already whole is not run again, so a
scheduler may retry freely.
"""

import argparse
import re
import signal
import subprocess
import sys
from datetime import date
from pathlib import Path

from address_align import AlignError
from address_align.tables.folder import read_run
from address_align.tables.location import Location


def whole_nights(root: Location) -> list[str]:
    dated = (entry.base_name for entry in root.entries() if re.fullmatch(r"\d{4}-\d\d-\d\d", entry.base_name))
    return sorted(name for name in dated if read_run(root / name))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--root", required=True, help="the folder or S3 prefix that holds the nights")
    parser.add_argument("--night", type=date.fromisoformat, default=date.today(), help="default: today")
    parser.add_argument("--keep", type=int, default=0, help="remove all but this many whole nights; default: keep all")
    options, flags = parser.parse_known_args()
    root, night = Location.of(options.root), options.night.isoformat()
    nights = whole_nights(root)
    if night in nights:
        print(f"{root / night} is already whole.")
        return 0
    if nights and nights[-1] > night:
        parser.error(f"{nights[-1]} has already run, and ids only go forward. Give a later --night.")
    previous = ["--previous", str(root / nights[-1])] if nights else []
    align = Path(sys.executable).with_name("align")
    run = subprocess.Popen([align, "run", "--output", str(root / night), *previous, *flags])
    signal.signal(signal.SIGTERM, lambda *_: run.terminate())
    signal.signal(signal.SIGINT, lambda *_: run.terminate())
    if run.wait() == 0 and options.keep > 0:
        for old in whole_nights(root)[: -options.keep]:
            (root / old / "run.json").remove()  # First, so that a half-removed night is not taken for a whole one.
            (root / old).remove()
    return run.returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except AlignError as error:
        sys.exit(f"Error: {error}")
