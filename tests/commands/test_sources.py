"""Several inputs in one run, and the other things that a caller may pass."""

import shutil

import pandas as pd
import pytest

from address_align import InputError, Result, dedupe, parse

HOME, HOME_AGAIN = "杭州市西湖区文三路369号翠柏花园3栋2单元501室", "杭州西湖文三路369号3-2-501"
OFFICE = "南京市玄武区珠江路1号珠江大厦1203室"


@pytest.fixture
def files(tmp_path):
    pd.DataFrame({"id": [1, 2], "address": [HOME, OFFICE]}).to_csv(tmp_path / "crm.csv", index=False)
    shop = pd.DataFrame({"ID": [1], "市": "杭州", "详细地址": "西湖文三路369号3-2-501", "price": 9.5})
    shop.to_parquet(tmp_path / "shop.parquet")
    return [tmp_path / "crm.csv", tmp_path / "shop.parquet"]


def test_each_input_has_its_own_format_columns_and_ids(align, files, tmp_path):
    done = align("run", "--input", "crm.csv", "--input", "shop.parquet", "--id-column", "id", "--nested")
    assert done.returncode == 0 and "crm.csv, shop.parquet" in done.stdout
    result = Result(tmp_path / "crm.aligned")
    records = result.records
    assert records.source.tolist() == ["crm.csv", "crm.csv", "shop.parquet"] and records.id.tolist() == ["1", "2", "1"]
    assert records.entity_size.tolist() == [2, 1, 2] and records.price.fillna(0).tolist() == [0, 0, 9.5]
    assert sorted(result.entities.sources) == sorted(result.sites.sources) == ["crm.csv", "crm.csv shop.parquet"]
    assert result.assignments.equals(records[["id", "entity_id", "building_id", "site_id", "source"]])
    assert result.explain(0, 2).merged and result.with_threshold(0.6).records.equals(records)


def test_an_update_and_forget_go_by_the_id_within_its_source(files, tmp_path):
    settings = {"output": tmp_path / "out", "id_column": "id"}
    before = dedupe(files, **settings).assignments
    pd.DataFrame({"id": [1], "address": [OFFICE]}).to_csv(files[0], index=False)
    result = dedupe(files[0], upsert=True, **settings)
    assert result.assignments.entity_id.tolist() == before.entity_id[[1, 1, 2]].tolist()
    assert sorted(result.entities.sources) == ["crm.csv", "shop.parquet"] and len(result.deduplicated()) == 2

    with pytest.raises(InputError, match="only within its source"):
        result.forget(ids=1)
    assert result.forget(ids=pd.DataFrame({"id": [1], "source": "shop.parquet"})).rows == 1
    assert result.assignments.source.tolist() == ["crm.csv"] * 2

    with pytest.raises(InputError, match="monday.csv is none of them"):
        dedupe(files[0].rename(tmp_path / "monday.csv"), upsert=True, **settings)
    result = dedupe({"web": pd.DataFrame({"id": [1], "address": HOME})}, upsert=True, **settings)
    assert result.run["warning_codes"] == ["new_source"] and len(result.assignments) == 3


def test_an_update_knows_the_sources_of_the_default_output(files):
    before = dedupe(files, id_column="id").assignments
    assert dedupe(files[0], id_column="id", upsert=True).assignments.equals(before)


def test_an_update_refuses_files_that_may_only_have_new_names(files, tmp_path):
    settings = {"output": tmp_path / "out", "id_column": "id"}
    dedupe(files, **settings)
    dated = shutil.copy(files[0], tmp_path / "crm-02.csv")
    with pytest.raises(InputError, match="crm-02.csv is none of them"):
        dedupe([dated, files[1]], upsert=True, **settings)
    assert dedupe([*files, dated], upsert=True, **settings).run["warning_codes"] == ["new_source"]


def test_a_whole_table_without_a_known_source_is_warned_of(files, tmp_path):
    dedupe(files, output=tmp_path / "out")
    run = dedupe(files[0], output=tmp_path / "out").run
    assert run["warning_codes"] == ["missing_source"] and "shop.parquet" in run["warnings"][0]
    assert dedupe(files, output=tmp_path / "out").run["warning_codes"] == []


def test_an_upsert_of_one_source_keeps_the_columns_of_all(tmp_path):
    config = tmp_path / "c.toml"
    config.write_text('[sources.crm]\nid_column = "customer"\n[sources.web]\nid_column = "order"')
    settings = {"output": tmp_path / "out", "config": config, "nested": True, "upsert": True}
    crm = pd.DataFrame({"customer": [1], "住址": HOME})
    web = pd.DataFrame({"order": [1], "address": OFFICE})
    before = dedupe({"crm": crm, "web": web}, **settings).assignments

    result = dedupe({"web": web.assign(address=HOME_AGAIN)}, **settings)
    assert result.assignments.columns.equals(before.columns)
    assert result.assignments.entity_id.tolist() == [before.entity_id[0]] * 2
    assert result.records[["source_id", "source_address"]].to_numpy().tolist() == [["1", HOME_AGAIN]]
    assert result.forget(ids=before[before.source == "crm"]).rows == 1


def test_a_config_names_each_source_and_its_columns(tmp_path):
    pd.DataFrame({"no": [7], "where": HOME, "shop": "阳光药房"}).to_csv(tmp_path / "a.csv", index=False)
    pd.DataFrame({"id": [7, 8], "address": HOME_AGAIN, "店名": ["阳光药房", "云帆书店"]}).to_json(
        tmp_path / "b.jsonl", orient="records", lines=True
    )
    config = tmp_path / "c.toml"
    config.write_text(
        f"""id_column = "id"
        [sources.crm]
        input = "{tmp_path}/a.csv"
        address_column = "where"
        id_column = "no"
        name_column = "shop"
        [sources.web]
        input = "{tmp_path}/b.jsonl"
        name_column = "店名"
        """,
        encoding="utf-8",
    )
    result = dedupe(None, config=config)
    assert result.records.entity_size.tolist() == [2, 2, 1]
    assert result.assignments[["source", "source_id"]].to_numpy().tolist() == [["crm", "7"], ["web", "7"], ["web", "8"]]
    config.write_text('[sources.crm]\nadress_column = "x"')
    with pytest.raises(InputError, match="sources.crm.adress_column.*did you mean 'address_column'"):
        dedupe(None, config=config)


def test_tables_in_a_list_are_numbered_and_a_fault_names_its_source():
    one, other = pd.DataFrame({"address": [HOME]}), pd.DataFrame({"地址": [HOME_AGAIN]})
    assert dedupe([one, other]).entities.sources.tolist() == ["1 2"]
    assert "sources" not in dedupe(one).entities
    with pytest.raises(InputError, match="In 2: It is unclear which column"):
        dedupe([one, pd.DataFrame({"x": [1]})])
    with pytest.raises(InputError, match="already has 'source'"):
        dedupe([one, other.assign(source="mine")])
    with pytest.raises(InputError, match="missing.csv does not exist"):
        dedupe([one, "missing.csv"])


def test_no_repeated_flag_drops_a_value_in_silence(align, files):
    done = align("parse", "--input", "crm.csv", "--input", "shop.parquet", "--output", "o.csv")
    assert done.returncode == 2 and "--input was given 2 times" in done.stderr
    done = align("compare", HOME, OFFICE, "--level", "door", "--level", "site")
    assert done.returncode == 0 and "Only the last counts: site" in done.stderr


def test_addresses_need_no_table():
    assert parse(HOME_AGAIN).room.tolist() == ["501"]
    assert dedupe([HOME, HOME_AGAIN, None]).records.entity_size.tolist() == [2, 2, 1]
    assert dedupe(pd.Series([HOME, OFFICE], ["a", "b"])).records.index.tolist() == ["a", "b"]
    with pytest.raises(InputError, match="does not exist"):
        parse("订单.csv")


def test_an_empty_night_and_a_jump_of_unmatched_rows_are_warned_of(sample, usual):
    settings = {"previous": usual.path, "append": True, "id_column": "id"}
    rows = sample[["id", "address"]][:40].assign(id=range(5000, 5040))
    assert dedupe(rows, **settings).run["warning_codes"] == []
    assert dedupe(rows[:0], **settings).run["warning_codes"] == ["empty_input"]
    result = dedupe(rows.assign(address="杭州市"), **settings)
    assert "100% of the rows are vague" in result.run["warnings"][0] and "[unmatched_jump]" in repr(result)


def test_the_nightly_job_counts_a_second_input_of_one_day_once(job, files, tmp_path):
    flags = ["--root", tmp_path / "nights", "--night", "2030-01-02", "--append", "--id-column", "id", "--input"]
    job("nightly", *flags, files[0])
    job("nightly", *flags, files[1])
    assert "already whole" in job("nightly", *flags, files[0])
    with pytest.raises(AssertionError, match="(?s)ids only go forward.*assert 2 == 0"):
        job("nightly", *flags, files[0], "--night", "2030-01-01")
    assert sorted(path.name for path in (tmp_path / "nights").glob("2*")) == ["2030-01-02", "2030-01-02.002"]
    assert Result(tmp_path / "nights/2030-01-02.002").run["all_rows"] == 3
