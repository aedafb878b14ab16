"""`align parse` and `address_align.parse`."""

import pandas as pd
import pyarrow as pa
import pytest

import address_align
from address_align import InputError
from address_align.parsing.schema import PARTS

ADDED = [*PARTS, "granularity", "address_status", "standard_address", "address_issues"]
ADDRESSES = ["杭州西湖区文三路十九号翠柏花园3-2-301 王先生 13800000000", None, "不详", "=1+1"]


def test_a_dataframe_keeps_its_rows_and_gains_the_parts():
    frame = pd.DataFrame({"地址": ADDRESSES, "n": pd.array([1, None, 3, 4], "Int8")}, index=list("wxyz"))
    parsed = address_align.parse(frame)
    pd.testing.assert_frame_equal(parsed.drop(columns=ADDED), frame)
    assert parsed.address_status.tolist()[:3] == ["ok", "empty", "vague"]
    assert parsed.loc["w", ["division_code", "granularity", "standard_address"]].tolist() == [
        "330106", "room", "浙江省杭州市西湖区文三路19号翠柏花园3栋2单元301室",
    ]  # fmt: skip


@pytest.mark.parametrize("data", [[], ["南京市珠江路1号"], pa.table({"address": ["南京市珠江路1号"]})])
def test_lists_and_arrow_tables(data):
    parsed = address_align.parse(data)
    assert list(parsed.columns) == ["address", *ADDED] and parsed.road.tolist() == ["珠江路"] * len(data)


@pytest.mark.parametrize("kind", ["parquet", "csv", "xlsx"])
def test_the_command_writes_each_format(align, tmp_path, kind):
    pd.DataFrame({"id": ["007", "8", "9", "10"], "address": ADDRESSES}).to_csv(tmp_path / "in.csv", index=False)
    done = align("parse", "--input", "in.csv", "--output", f"parts.{kind}")
    assert (done.returncode, done.stdout) == (0, f"4 rows written to parts.{kind}\n")
    read = {"parquet": pd.read_parquet, "csv": pd.read_csv, "xlsx": pd.read_excel}[kind]
    parsed = read(tmp_path / f"parts.{kind}")
    assert list(parsed.columns) == ["id", "address", *ADDED] and parsed.place[0] == "翠柏花园"
    assert parsed.address[3] == ("'=1+1" if kind == "csv" else "=1+1")


def test_a_column_of_the_users_is_never_replaced():
    frame = pd.DataFrame({"address": ["南京市珠江路1号"], "city": ["mine"]})
    with pytest.raises(InputError, match="already has 'city'.*column-prefix"):
        address_align.parse(frame)
    parsed = address_align.parse(frame, column_prefix="p_")
    assert (parsed.city[0], parsed.p_city[0]) == ("mine", "南京市")


def test_entities_have_the_parts_that_parse_gives(usual):
    canonical = usual.deduplicated().set_index("entity_id")
    parsed = address_align.parse(canonical[["address"]])
    shared = [*PARTS, "granularity", "standard_address"]
    entities = usual.entities.set_index("entity_id").loc[parsed.index]
    has_only_its_own = (entities["size"] == 1) & entities.inferred.isna()
    pd.testing.assert_frame_equal(entities.loc[has_only_its_own, shared], parsed.loc[has_only_its_own, shared])
    assert has_only_its_own.sum() > 100 and not (entities[list(PARTS)].isna() & parsed[list(PARTS)].notna()).any(
        axis=None
    )
    assert canonical.address_granularity.tolist() == parsed.granularity.tolist()
    assert f"{(entities.granularity == 'room').sum():,} entities reach a room" in repr(usual)
