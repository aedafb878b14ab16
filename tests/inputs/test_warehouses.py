"""Tables as Spark, Hive and Delta write them."""

import json
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from address_align import InputError, dedupe, link
from address_align.commands.single_rows import run_score
from address_align.settings import Settings

SPARK_NOTE = b"org.apache.spark.sql.parquet.row.metadata"
ADDRESSES = ["宁波市海曙区中山西路18号3栋501室", "宁波海曙中山西路18号3-501", "绵阳市涪城区人民路5号"]
FOR_EVER = datetime(9999, 12, 31)


@pytest.fixture
def from_spark(tmp_path):
    types = {"address": "string", "b": "string", "valid_to": "timestamp"}
    fields = [{"name": name, "type": kind, "nullable": True, "metadata": {}} for name, kind in types.items()]
    table = pa.table({"address": ADDRESSES, "b": ADDRESSES, "valid_to": [FOR_EVER] * 3})
    folder = tmp_path / "in/day=1"
    folder.mkdir(parents=True)
    with pq.ParquetWriter(
        folder / "part-0", table.schema, use_deprecated_int96_timestamps=True, store_schema=False
    ) as file:
        file.write_table(table)
        file.add_key_value_metadata({SPARK_NOTE: json.dumps({"type": "struct", "fields": fields})})
    (folder / "part-1").touch()
    return tmp_path / "in"


def test_spark_sees_every_column_and_its_own_dates(from_spark, tmp_path):
    dedupe(from_spark, output=tmp_path / "run")
    register = pa.table({"code": pa.array([Decimal(7)], pa.decimal128(20)), "address": ADDRESSES[:1]})
    link(from_spark, register, reference_id_column="code", output=tmp_path / "link")
    run_score(Settings(input=str(from_spark), output=str(tmp_path / "score"), a_column="address"))
    for name in ("run/records/part-000000.parquet", "link/links/part-000000.parquet", "score"):
        file = pq.ParquetFile(tmp_path / name)
        noted = json.loads(file.metadata.metadata[SPARK_NOTE])["fields"]
        assert [field["name"] for field in noted] == file.schema_arrow.names and len(noted) > 5
        assert file.schema_arrow.field("valid_to").type == pa.timestamp("us")
        assert file.read()["valid_to"].to_pylist() == [FOR_EVER] * 3


def test_binary_text_and_decimal_ids(tmp_path):
    ids = [Decimal(10**19 + number) for number in range(3)]
    table = pa.table({"id": pa.array(ids, pa.decimal128(20)), "address": pa.array(ADDRESSES, pa.binary())})
    result = dedupe(table, id_column="id")
    assert len(result.entities) == 2 and pq.read_table(result.path / "records").select([0, 1]).equals(table)
    assert link(table, table[2:], id_column="id").links.reference_id.tolist() == [None, None, ids[2]]
    with pytest.raises(InputError, match="not in UTF-8"):
        dedupe(pa.table({"address": [ADDRESSES[0].encode("gbk")]}))


def test_a_delta_table_is_read_without_its_deleted_rows(tmp_path):
    delta = tmp_path / "tables/delta"
    write_deltalake(delta, pa.table({"id": [1, 2, 3], "address": ADDRESSES, "day": [7, 7, 8]}), partition_by=["day"])
    DeltaTable(delta).delete("id = 2")
    assert dedupe(delta, output=tmp_path / "out").records[["id", "day"]].to_numpy().tolist() == [[1, 7], [3, 8]]
    for part_or_parent in (delta / "day=7", delta / "*/*.parquet", delta.parent):
        with pytest.raises(InputError, match="is a Delta table.*that folder itself"):
            dedupe(part_or_parent)


@pytest.mark.parametrize(
    ("log", "kind"), [(".hoodie/hoodie.properties", "hudi"), ("metadata/v1.metadata.json", "iceberg")]
)
def test_hudi_and_iceberg_are_refused(tmp_path, log, kind):
    for file in (tmp_path / log, tmp_path / "data/0.parquet"):
        file.parent.mkdir()
        pq.write_table(pa.table({"address": ADDRESSES}), file)
    for given in (tmp_path, tmp_path / "data"):
        with pytest.raises(InputError, match=f"ray.data.read_{kind}"):
            dedupe(given)
