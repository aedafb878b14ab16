"""The samples are uniform, and the interval holds the truth about as often as it says."""

import numpy as np
import pandas as pd
import pytest

from address_align.location import Location
from address_align.report.spot_check import Estimate, draw


@pytest.mark.parametrize(("population", "ruled"), [(50_000, 200), (1_000, 200), (300, 50)])
def test_the_interval_covers_a_known_truth(population, ruled):
    """Counts are whole, so the coverage goes up and down with the true share."""
    lows, highs = np.array([Estimate(ruled, same, population).interval for same in range(ruled + 1)]).T
    coverages = []
    for right in np.linspace(0.7 * population, 0.98 * population, 29, dtype=int):
        same = np.random.default_rng(0).hypergeometric(right, population - right, ruled, 4000)
        coverages.append(np.mean((lows[same] <= right / population) & (right / population <= highs[same])))
    assert 0.94 <= np.mean(coverages) <= 0.96 and min(coverages) >= 0.9


def test_drawn_samples_give_intervals_that_cover_too(tmp_path):
    """The wrong merges come first and have low scores, so a sample that went by either would miss."""
    (tmp_path / "pairs").mkdir()
    covered = 0
    for table in range(100):
        pairs = pd.DataFrame({"a": [f"路{table}号{n}" for n in range(1000)], "score": np.linspace(0.5, 1, 1000)})
        pairs = pairs.assign(b=pairs.a + "室", entity_id_a="E1", entity_id_b="E1", relation="same", decided_by="model")
        pairs.to_parquet(tmp_path / "pairs/part.parquet", row_group_size=300)
        drawn = draw(Location.of(tmp_path), "merges").to_pandas()
        low, high = Estimate(len(drawn), (drawn.score >= 0.55).sum(), drawn.sample_of[0]).interval
        covered += low <= 0.9 <= high
    assert 89 <= covered <= 99


def test_all_pairs_leave_no_doubt():
    assert Estimate(40, 30, 40).interval == (0.75, 0.75)


def test_the_samples_of_a_result_can_be_ruled_on_in_a_table(usual, align, tmp_path):
    samples = usual.spot_check(20)
    samples.to_csv(tmp_path / "open.csv", index=False)
    assert "has no rulings" in align("eval", "--input", "open.csv").stderr
    samples.assign(relation=["same"] * 10 + [None] * (len(samples) - 10)).to_csv(tmp_path / "ruled.csv", index=False)
    assert align("eval", "--input", "ruled.csv").stdout.startswith("merges  100.0% are right (95% interval: 72.")
