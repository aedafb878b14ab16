"""Speed and memory, each beside a peer in the same run. Time nothing else on the machine meanwhile.

    python jobs/benchmark.py                                  every section, on generated rows
    python jobs/benchmark.py headline serve --input orders.parquet --commit 35f1e10

headline  a whole run beside Splink, as splink_peer.py sets it up
small     2,000 rows with default settings, beside the same on Ray
stages    seconds and memory of each stage of `align run`, and of the next night with 1% more rows
register  an append and an upsert of 1% beside a full run, and lookups beside /similarity; needs the serve extra
nested    a run with --nested beside one without, and the share of a run that learning takes
growth    the rows beside ten times as many: seconds, memory, and the driver's own memory
extras    a run with invented names and coordinates, beside one without
parsing   CPU time of the parser, beside that of the first release; needs a git clone
blockers  candidate recall and cost of each blocker
feeding   how much work one core can make ready for a GPU, with the models' own time left out
ladder    from a 12-layer BERT in PyTorch to the bundled model in ONNX Runtime; needs the train extra
serve     a load test of `align serve` beside an empty FastAPI route; needs the serve extra
"""

import argparse
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import pyarrow as pa
from benchmarks import blockers, extras, feeding, headline, parsing, sizes, stages
from benchmarks.runs import two_runs
from earlier_code import FIRST_RELEASE, package_at, packages_to_time
from make_sample import sample

from address_align import AlignError
from address_align.inputs.columns import AddressColumns
from address_align.inputs.files import from_path
from address_align.settings import Settings, load_settings

SECTIONS = (
    "headline",
    "small",
    "stages",
    "register",
    "nested",
    "growth",
    "extras",
    "parsing",
    "blockers",
    "feeding",
    "ladder",
    "serve",
)
_SIDES = ["address_a", "address_b"]


def _addresses(path: str | None, rows: int | None, settings: Settings) -> pa.ChunkedArray:
    if path is None:
        return pa.chunked_array([pa.array(sample(rows or 100_000).address.fillna(""))])
    source = from_path(path, settings)
    columns = AddressColumns.find(source.schema, source.rows, settings, added=[])
    return columns.addresses(source.read(columns.names))[:rows]


def _pairs(path: str, settings: Settings) -> pa.Table:
    source = from_path(path, settings)
    if not source.rows or not {"a", "b"} <= set(source.schema.names):
        raise AlignError(f"{path} holds no pairs. Give --pairs a table with rows, and columns a and b.")
    return source.read(["a", "b"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="default: all")
    parser.add_argument("--input", help="your own table; default: generated rows")
    parser.add_argument("--address-column", action="append")
    parser.add_argument("--pairs", help="for serve, a table with columns a and b; default: hard pairs among the rows")
    parser.add_argument("--rows", type=int, help="default: all of --input, or 100,000 generated")
    parser.add_argument("--level", choices=["door", "building", "site"], default="door")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--commit", help="for headline and serve, an earlier commit to time too; needs a git clone")
    parser.add_argument("--rounds", type=int, default=3, help="for headline and serve, which give the median")
    parser.add_argument("--seconds", type=float, default=10, help="for each step of the ladder and each load test")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    sections = options.sections or SECTIONS
    settings = load_settings(address_column=options.address_column, level=options.level, device=options.device)
    addresses = cache(partial(_addresses, options.input, options.rows, settings))
    judged = cache(lambda: blockers.judge_widely(addresses(), settings))
    with tempfile.TemporaryDirectory() as scratch:
        runs = cache(lambda: two_runs(addresses(), settings, Path(scratch)))
        if "headline" in sections:
            with packages_to_time(options.commit) as packages:
                headline.measure(addresses(), settings, packages, options.rounds, Path(scratch))
        if "small" in sections:
            sizes.measure_small(addresses(), settings, Path(scratch))
        if "stages" in sections:
            stages.measure(runs(), settings, Path(scratch))
        if "register" in sections:
            from benchmarks import register

            register.measure(runs(), addresses(), settings, options.seconds, Path(scratch))
        if "nested" in sections:
            stages.measure_nested(runs(), settings, Path(scratch))
        if "growth" in sections:
            sizes.measure_growth(addresses(), settings, Path(scratch))
        if "extras" in sections:
            extras.measure(addresses(), settings, Path(scratch))
    if "parsing" in sections:
        with package_at(FIRST_RELEASE) as package:
            parsing.measure(addresses(), package)
    if "blockers" in sections:
        blockers.measure(judged(), settings)
    if "feeding" in sections:
        feeding.measure(addresses(), settings)
    if "ladder" in sections:
        from benchmarks import ladder

        ladder.measure(judged().hard_pairs, settings, options.seconds)
    if "serve" in sections:
        from benchmarks import load

        pairs = _pairs(options.pairs, settings) if options.pairs else judged().hard_pairs.select(_SIDES)
        with packages_to_time(options.commit) as packages:
            load.measure(pairs, settings, packages, options.rounds, options.seconds)


if __name__ == "__main__":
    try:
        main()
    except AlignError as error:
        sys.exit(f"Error: {error}")
