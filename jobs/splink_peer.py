"""The peer of the benchmark: Splink on DuckDB, set up as a data engineer might do it in an afternoon.

    python jobs/splink_peer.py --input orders.parquet --output orders.splink

The input is Parquet, with a column `address`. The output folder gets `records`: the input's rows, and an `entity_id`.
Patterns cut four fields out of each distinct address, and Splink learns their weights without labels.
"""

import argparse
from pathlib import Path

import duckdb
import splink
from splink import comparison_library

THRESHOLD = 0.9999
# `local` is what follows the divisions. `numbers` has those of the house, the building and the door.
_FIELDS = r"""
    CREATE TABLE texts AS
    SELECT
        row_number() OVER () AS unique_id,
        address,
        left(address, 2) AS region,
        regexp_replace(address, '^(.{2,7}(省|自治区))?(.{2,7}?[市州])?(.{1,5}?[区县市])?', '') AS local,
        nullif(regexp_extract(local, '(\p{Han}{2})(大道|大街|路|街|巷|村)($|[^道])', 1), '') AS street,
        nullif(array_to_string(regexp_extract_all(local, '[0-9]+'), ' '), '') AS numbers,
        right(local, 5) AS ending
    FROM (SELECT DISTINCT address FROM input WHERE address <> '')
"""
_RECORDS = """
    SELECT input.* EXCLUDE (file_row_number), coalesce(clusters.cluster_id, -1 - file_row_number) AS entity_id
    FROM input LEFT JOIN clusters USING (address)
    ORDER BY file_row_number
"""


def _model(texts: int) -> splink.SettingsCreator:
    exact = map(comparison_library.ExactMatch, ("street", "numbers", "ending"))
    return splink.SettingsCreator(
        link_type="dedupe_only",
        probability_two_random_records_match=1 / texts,
        blocking_rules_to_generate_predictions=[
            splink.block_on("region", "street", "numbers"),
            splink.block_on("region", "ending"),
        ],
        comparisons=[
            *(comparison.configure(term_frequency_adjustments=True) for comparison in exact),
            comparison_library.JaroWinklerAtThresholds("local", [0.95, 0.9, 0.8]),
        ],
        additional_columns_to_retain=["address"],
    )


def deduplicate(file: Path, output: Path) -> None:
    connection = duckdb.connect()
    connection.read_parquet(str(file), file_row_number=True).create_view("input")
    connection.execute(_FIELDS)
    model = _model(len(connection.table("texts")))
    linker = splink.Linker(splink.DuckDBAPI(connection).register("texts"), model)

    linker.training.estimate_u_using_random_sampling(max_pairs=1_000_000, seed=0)
    for rule in (splink.block_on("region", "street", "numbers"), splink.block_on("region", "ending")):
        linker.training.estimate_parameters_using_expectation_maximisation(rule)
    pairs = linker.inference.predict(threshold_match_probability=THRESHOLD)
    clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, THRESHOLD)

    clusters.as_duckdbpyrelation().create_view("clusters")
    output.mkdir(exist_ok=True)
    connection.sql(_RECORDS).write_parquet(str(output / "records"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--input", type=Path, required=True)
    parser.add_argument("--output", type=Path, required=True)
    options = parser.parse_args()
    deduplicate(options.input, options.output)


if __name__ == "__main__":
    main()
