import pandas as pd
import pytest

from address_align import InputError
from address_align.commands.sources import open_source
from address_align.evaluation.evaluate import evaluate
from address_align.settings import Settings


def evaluated(tmp_path, table, **settings):
    table.to_parquet(tmp_path / "in.parquet")
    settings = Settings(**settings)
    return evaluate(open_source(tmp_path / "in.parquet", settings), settings)


def test_each_missed_pair_is_traced_to_its_stage(tmp_path):
    pairs = [
        ("杭州市文三路9号", "杭州文三路９号", "exact"),
        ("南京市珠江路1号301室", "南京市珠江路1号401室", "exact"),
        ("武汉市建设大道5号翠柏大厦", "武汉市建设大道5号", "exact"),
        ("成都市人民路10号", "成都市青羊区人民路10号", "exact"),
        ("成都市武侯区人民路10号", "广州市天河路1号", "none"),
        ("西安市科技路8号", "西安科技路8号", "none"),
    ]
    table = pd.DataFrame(pairs, columns=["a", "b", "label"])
    found, file = evaluated(tmp_path, table, threshold=1.0)
    errors = pd.read_parquet(file)
    assert file == str(tmp_path / "in.errors.parquet")
    assert list(zip(errors.error, errors.stage, strict=True)) == [
        ("missed", "rule"), ("missed", "model"), ("missed", "clustering"), ("wrong_merge", "rule"),
    ]  # fmt: skip
    assert found.quality["pairwise"] == (1 / 2, 1 / 4)
    assert found.lost == {"blocking": 0, "rule": 1, "model": 1, "clustering": 1}


def test_a_truth_column_shows_what_blocking_loses(tmp_path, sample):
    found, _ = evaluated(tmp_path, sample, truth_column="true_building", level="building", blocker="simhash")
    assert found.lost["blocking"] > 20 and sum(found.lost.values()) == found.missed
    assert len(found.errors) == found.missed + found.wrong
    assert found.quality["pairwise"].recall < found.quality["B-cubed"].recall < 1


def test_the_command(align, sample_path):
    done = align("eval", "--input", sample_path, "--truth-column", "true_door", "--output", "errors.parquet")
    assert done.returncode == 0 and done.stdout.startswith("recall")
    assert "B-cubed       precision 1.000" in done.stdout and "gives the scored pairs precision" in done.stdout


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        (["same", "maybe"], {}, "'maybe' in row 2"),
        ([1, None], {}, "None in row 2"),
        ([True, True], {}, "2 of the 2 pairs are labelled same"),
        ([0, 0], {}, "0 of the 2 pairs"),
        ([0, 1], {"label_column": "truth"}, "--label-column"),
        ([0, 1], {"truth_column": "label", "address_column": ["a"]}, "Give the rows of a place one value"),
    ],
)
def test_bad_labels(tmp_path, labels, settings, message):
    with pytest.raises(InputError, match=message):
        evaluated(tmp_path, pd.DataFrame({"a": "文三路9号", "b": "文三路9号", "label": labels}), **settings)
    assert [path.name for path in tmp_path.iterdir()] == ["in.parquet"]
