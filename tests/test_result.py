"""What a notebook does with a result."""

import nbformat
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from nbclient import NotebookClient

from address_align import InputError, Result, dedupe

ADDRESSES = {
    "full": "浙江省杭州市西湖区文三路369号翠柏花园3栋2单元501室",
    "number": "杭州市文三路369号3-2-501",
    "name": "杭州市西湖区文三路翠柏花园3栋2单元501室",
    "next door": "杭州市文三路369号3-2-502",
    "short": "成都市人民路10号",
    "qingyang": "成都市青羊区人民路10号",
    "wuhou": "成都市武侯区人民路10号",
}


@pytest.fixture(scope="module")
def frame():
    columns = {
        "address": pd.Categorical(ADDRESSES.values()),
        5: pd.array([1, None, *range(5)], "Int8"),
        "mixed": [1, "a", None, 2.5, (1, 2), {"k": 1}, object],
        "when": pd.period_range("2026-01", periods=7, freq="M"),
    }
    return pd.DataFrame(columns, pd.Index(ADDRESSES, name="who"))


@pytest.fixture(scope="module")
def small(frame):
    return dedupe(frame)


def test_a_dataframe_keeps_its_index_order_and_dtypes(small, frame):
    pd.testing.assert_frame_equal(small.records.iloc[:, :4], frame)
    assert small.records.entity_size.tolist() == [3, 3, 3, 1, 1, 1, 1] and len(frame.columns) == 4


def test_the_next_questions(small):
    assert small.deduplicated().index.tolist() == ["full", "next door", "short", "qingyang", "wuhou"]
    assert small.members(small.records.entity_id["name"]).index.tolist() == ["full", "number", "name"]
    assert small.doubtful(2).kept_apart.tolist() == ["ambiguous"] * 2
    with pytest.raises(InputError, match="No entity"):
        small.members("E0")


@pytest.mark.parametrize(
    ("a", "b", "merged", "reason"),
    [
        ("full", "number", True, "the model weighed"),
        ("number", "name", True, f"joined through the addresses {ADDRESSES['full']}"),
        ("number", "next door", False, "unit, floor and room"),
        ("short", "wuhou", False, "fits another"),
    ],
)
def test_why_two_rows_were_or_were_not_merged(small, a, b, merged, reason):
    found = small.explain(a, b)
    assert found.merged == merged and reason in repr(found)


def test_another_threshold_scores_nothing_and_keeps_ids(usual):
    strict = Result(usual.path).with_threshold(0.999)
    assert strict.run["stages"]["score"]["pairs_by_model"] == 0
    assert set(strict.records.entity_id) > set(usual.records.entity_id)
    assert Result(usual.path).run == usual.run


def test_another_threshold_leaves_the_columns_alone(tmp_path):
    table = pa.table(
        {"address": pa.array(["杭州市文三路9号", "不详"], pa.string_view()), "n": [1234567890123456789, None]}
    )
    again = dedupe(table).with_threshold(0.9, output=tmp_path)
    assert pq.read_table(again.path / "records")["n"].to_pylist() == [1234567890123456789, None]


def test_a_result_of_numbered_columns_opens_in_pandas(tmp_path):
    dedupe(pd.DataFrame([[7, "杭州市文三路9号"]]), address_column="1", output=tmp_path)
    assert pd.read_parquet(tmp_path / "records").entity_size.tolist() == [1]


@pytest.mark.parametrize("kept", [False, True])
def test_a_named_index_is_a_column_with_or_without_an_output(tmp_path, kept):
    frame = pd.DataFrame({"order": [4, 5], "address": ["杭州市文三路9号", "杭州文三路9号"], "n": 0})
    result = dedupe(frame.set_index(["order", "address"]), id_column="order", output=tmp_path if kept else None)
    assert result.records.entity_size.tolist() == [2, 2] and result.explain(*result.records.index).merged


def test_the_html_summary_is_escaped(usual):
    result = Result(usual.path)
    result.run["settings"]["address_column"] = ["<img src=x>"]
    assert "2,000" in result._repr_html_() and "<img" not in result._repr_html_()


def test_the_example_notebook_runs(root):
    notebook = nbformat.read(root / "docs/example.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": root / "docs"}}).execute()
    shown = [output for cell in notebook.cells for output in cell.get("outputs", []) if "data" in output]
    assert any("at building level" in output.data.get("text/html", "") for output in shown)
