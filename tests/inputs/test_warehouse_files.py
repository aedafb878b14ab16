"""Files as Hive and Spark write them."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from address_align import InputError, dedupe
from address_align.inputs import parquet
from address_align.inputs.files import from_path
from address_align.settings import Settings


def rows_of(path):
    source = from_path(str(path), Settings())
    return source.read(source.schema.names).to_pylist()


def written(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def test_hives_null_is_null(tmp_path):
    file = written(tmp_path / "a.tsv", "address\tshop\n\\N\t甲书店\n杭州市文三路9号\t\\N\n")
    assert rows_of(file) == [{"address": None, "shop": "甲书店"}, {"address": "杭州市文三路9号", "shop": None}]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("hive.tsv", 'address\tnote\n杭州市文三路9号\t"5寸\n南京市珠江路88号\t6寸"\n'),
        ("spark.csv", 'address,note\n杭州市文三路9号,"the \\"red\\" door"\n'),
        ("spark.csv", 'address,note\n杭州市文三路9号,"5\\""\n南京市珠江路88号,6"\n'),
    ],
)
def test_a_quote_that_would_swallow_rows_is_named(tmp_path, name, text):
    with pytest.raises(InputError, match="A quote in line 2 .* Spark .* Hive"):
        rows_of(written(tmp_path / name, text))


def test_a_cell_of_two_lines_is_still_one_cell(tmp_path):
    assert len(rows_of(written(tmp_path / "a.tsv", 'address\tnote\n"杭州市\n文三路9号"\tx\n'))) == 1


def test_a_spark_streams_folder_is_refused(tmp_path):
    (tmp_path / "_spark_metadata").mkdir()
    pq.write_table(pa.table({"address": ["杭州市文三路9号"]}), tmp_path / "part-0.parquet")
    with pytest.raises(InputError, match="Spark stream"):
        rows_of(tmp_path)


def test_orc_gives_the_usual_result(sample_path, tmp_path, assert_usual):
    orc.write_table(pq.read_table(sample_path), tmp_path / "a.orc", stripe_size=1024, batch_size=500)
    assert len(from_path(str(tmp_path / "a.orc"), Settings()).pieces) > 1
    assert_usual(dedupe(tmp_path / "a.orc", id_column="id").path)


def test_hives_orc_files_have_no_suffix_and_lie_in_partitions(tmp_path):
    for day in ("01", "02"):
        (tmp_path / f"day={day}").mkdir()
        orc.write_table(pa.table({"address": [f"文三路{day}号"]}), tmp_path / f"day={day}/000000_0")
    assert rows_of(tmp_path) == [{"address": f"文三路{day}号", "day": day} for day in ("01", "02")]
    with pytest.raises(InputError, match="as ORC"):
        rows_of(written(tmp_path / "cut.orc", "ORC"))


def test_a_huge_row_group_is_read_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_MOST_ROWS_A_PIECE", 60_000)
    table = pa.table({"number": range(170_001)})
    pq.write_table(table, tmp_path / "a.parquet")
    source = from_path(str(tmp_path / "a.parquet"), Settings())
    assert [chunk.rows for chunk in source.chunks] == [56_667] * 3 and source.read(["number"]).equals(table)
