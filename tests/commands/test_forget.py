from dataclasses import replace

import pandas as pd
import pyarrow.parquet as pq
import pytest

from address_align import Result, dedupe

HOME, HOME_AGAIN = "浙江省杭州市西湖区文三路369号翠柏花园3栋2单元501室", "杭州西湖文三路369号3-2-501"
NEIGHBOUR, OFFICE = "杭州市西湖区文三路369号翠柏花园3栋2单元602室", "南京市玄武区珠江路1号珠江大厦1203室"


def text_of(file):
    """All that a reader can get out of a file."""
    if file.suffix == ".parquet":
        return str(pq.read_table(file).to_pydict())
    return file.read_text(encoding="utf-8")


def files_with(words, folder):
    return {
        file.relative_to(folder).parts[0] for file in folder.rglob("*") if file.is_file() and words in text_of(file)
    }


def table(*addresses):
    return pd.DataFrame({"address": addresses})


def test_no_file_holds_a_forgotten_address_in_any_spelling(tmp_path):
    out = tmp_path / "out"
    dedupe(table(HOME, OFFICE, f"{HOME} 王小明13812345678", *(f"成都市人民路{n}号" for n in range(1, 40))), output=out)
    result = dedupe(table(HOME_AGAIN, OFFICE), output=out, append=True, output_format="csv")
    home = result.records.entity_id[0]
    others = result.entities[result.entities.entity_id != home]
    everywhere = {"records", "records.csv", "earlier_records", "entities", "pairs", "report.html", "_state"}
    assert files_with("文三路", out) == everywhere

    removal = result.forget(["杭州文三路369号翠柏花园3-2-501", "上海市南京西路1号"])
    assert (removal.rows, removal.entity_ids, removal.not_found) == (3, [home], ["上海市南京西路1号"])
    assert set(removal.spellings) == {HOME, HOME_AGAIN}
    assert files_with("文三路", tmp_path) == files_with("翠柏", tmp_path) == files_with("王小明", tmp_path) == set()
    assert result.entities.equals(others.reset_index(drop=True))
    assert result.records.address.tolist() == [OFFICE] and result.run["all_rows"] == result.entities["size"].sum() == 41
    assert result.changes[["entity_id", "change"]].to_numpy().tolist() == [[home, "retired"]]
    assert result.lookup(HOME).entity_id.isna().all()

    back = dedupe(table(HOME, OFFICE), output=out, append=True).records
    assert back.entity_id[0] != home and back.entity_size.tolist() == [1, 3]


def test_a_retired_address_is_forgotten_too(tmp_path):
    dedupe(table(HOME, OFFICE), output=tmp_path)
    result = dedupe(table(OFFICE), output=tmp_path)
    assert files_with("文三路", tmp_path) == {"_state", "report.html"}
    assert result.forget(HOME_AGAIN).spellings == [HOME]
    assert files_with("文三路", tmp_path) == set()
    assert dedupe(table(OFFICE), output=tmp_path).changes.empty


def test_at_building_level_the_neighbours_stay(tmp_path):
    result = dedupe(table(HOME, HOME, HOME_AGAIN, NEIGHBOUR), output=tmp_path, level="building")
    building = result.records.entity_id[3]
    assert result.records.address[result.records.is_canonical].tolist() == [HOME]
    removal = result.forget(HOME)
    assert (removal.rows, removal.entity_ids) == (3, [])
    assert files_with("501室", tmp_path) == files_with("3-2-501", tmp_path) == set()
    assert result.records.to_numpy()[:, :4].tolist() == [[NEIGHBOUR, building, 1, True]]
    assert result.entities.to_numpy()[:, :3].tolist() == [[building, 1, "浙江省杭州市西湖区文三路369号翠柏花园3栋"]]
    assert result.lookup("杭州文三路369号3栋").entity_id[0] == building


def test_at_building_level_every_way_to_write_the_door_goes_also_after_new_synonyms(tmp_path):
    dedupe(table(HOME, HOME.replace("501室", "5楼501"), NEIGHBOUR), output=tmp_path, level="building")
    synonyms = pd.DataFrame({"name": ["翠柏花园"], "same_as": ["青松小区"]})
    result = dedupe(table(OFFICE), output=tmp_path, level="building", append=True, synonyms=synonyms)
    assert result.forget(HOME).rows == 2
    assert files_with("单元501", tmp_path) == files_with("5楼501", tmp_path) == set()


def test_an_address_without_a_name_goes_under_every_name(tmp_path):
    shops = table(HOME, HOME_AGAIN, HOME_AGAIN).assign(name=["蜀香源面馆", "蜀香源面馆", "晨曦书屋"])
    assert dedupe(shops, output=tmp_path, name_column="name").forget(HOME).rows == 3


def test_a_categorical_column_keeps_no_trace(tmp_path):
    dedupe(table(HOME, OFFICE).assign(who=["王小明", "李雷"]).astype("category"), output=tmp_path).forget(HOME)
    records = pd.read_parquet(tmp_path / "records")
    assert [list(records[name].cat.categories) for name in ("address", "who")] == [[OFFICE], ["李雷"]]


@pytest.mark.parametrize("again", [(HOME, OFFICE), (OFFICE,)])
def test_an_input_is_still_known_after_some_of_it_was_forgotten(tmp_path, again):
    dedupe(table(HOME, OFFICE), output=tmp_path).forget(HOME)
    assert set(dedupe(table(*again), output=tmp_path, append=True).entities["size"]) == {1}


def test_vague_and_too_long_addresses_are_forgotten_by_their_words(tmp_path):
    result = dedupe(table("灌云县同兴镇 13812345678", "灌云县同兴镇", "长" * 2000, "不详", ""), output=tmp_path)
    assert result.forget(["灌云县同兴镇", "长" * 2000, ""]).rows == 3
    assert result.records.address.tolist() == ["不详", ""] and len(result.entities) == 2
    assert files_with("同兴", tmp_path) == files_with("长长", tmp_path) == set()


def test_an_interrupted_forget_leaves_the_result_whole(tmp_path, monkeypatch):
    result = dedupe(table(HOME, OFFICE), output=tmp_path / "out")

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("address_align.commands.forget.render", interrupt)
    with pytest.raises(KeyboardInterrupt):
        result.forget(HOME)
    assert len(Result(result.path).records) == 2 and [path.name for path in tmp_path.iterdir()] == ["out"]


def test_the_command_can_write_another_folder(tmp_path, align):
    dedupe(table(HOME, OFFICE), output=tmp_path / "out")
    table(HOME_AGAIN, "上海市南京西路1号").to_csv(tmp_path / "asked.csv", index=False)
    said = align("forget", "--result", "out", "--input", "asked.csv", "--output", "less").stdout
    assert f"removed    {HOME}\nnot found  上海市南京西路1号\nRemoved 1 rows" in said
    assert [len(Result(tmp_path / name).records) for name in ("out", "less")] == [2, 1]
    assert (
        "holds another result" in align("forget", "--result", "out", "--input", "asked.csv", "--output", "less").stderr
    )


def shops(*rows):
    return pd.DataFrame(rows, columns=["address", "name"])


def test_a_vague_spelling_of_the_entity_takes_no_stranger_with_it(tmp_path):
    district = "宁波市鄞州区"
    stored = shops(
        ("宁波市鄞州区钱湖北路55号", "宁波澄海贸易有限公司"),
        (district, "澄海贸易"),
        (district, "青禾文具商行"),
        ("宁波市鄞州区天童南路18号", "宁波青禾文具商行"),
    )
    result = dedupe(stored, output=tmp_path, name_column="name")
    assert len(result.entities) == 2
    assert result.forget(stored.address[0]).rows == 2
    assert result.records.name.str.contains("青禾").tolist() == [True, True]


def test_every_spelling_goes_although_each_has_another_name(tmp_path):
    stored = shops(
        (HOME, "蜀香源面馆"), (HOME_AGAIN, "晨曦书屋"), (HOME.replace("栋", "幢"), "青禾文具"), (OFFICE, "云帆")
    )
    assert dedupe(stored, output=tmp_path, name_column="name").forget(HOME).rows == 3
    assert files_with("文三路", tmp_path) == set()


def test_an_address_that_fits_two_cities_is_not_found(tmp_path):
    stored = shops(("南京市鼓楼区中山北路29号301室", "蜀香源面馆"), ("徐州市鼓楼区中山北路29号301室", "晨曦书屋"))
    for names in (None, "name"):
        removal = dedupe(stored, output=tmp_path / str(names), name_column=names).forget("中山北路29号301室")
        assert (removal.rows, removal.not_found) == (0, ["中山北路29号301室"])


def test_a_name_column_is_found_in_other_capitals(tmp_path):
    result = dedupe(shops((HOME, "蜀香源面馆"), (HOME, "晨曦书屋")), output=tmp_path, name_column="name")
    asked = pd.DataFrame({"Address": [HOME], "Name": ["蜀香源面馆"]})
    assert result.lookup(asked).entity_id[0] == result.records.entity_id[0]
    assert result.forget(asked).rows == 1 and result.records.name.tolist() == ["晨曦书屋"]


def test_ids_forget_rows_with_their_earlier_addresses_and_spare_the_others_at_their_door(tmp_path):
    settings = {"output": tmp_path, "id_column": "user"}
    dedupe(table(OFFICE, HOME, NEIGHBOUR).assign(user=["u-wang", "u-li", "u-zhao"]), **settings)
    result = dedupe(table(HOME_AGAIN).assign(user="u-wang"), upsert=True, **settings)
    home = result.records.entity_id[0]
    removal = result.forget(ids=["u-wang", "u-sun"])
    assert (removal.rows, removal.entity_ids, removal.not_found) == (1, [], ["u-sun"])
    assert files_with("u-wang", tmp_path) == files_with("珠江", tmp_path) == files_with("3-2-501", tmp_path) == set()
    assert result.members(home)[["user", "entity_size", "is_canonical"]].to_numpy().tolist() == [["u-li", 1, True]]
    assert result.assignments.user.tolist() == ["u-li", "u-zhao"]


def test_a_forgotten_address_brings_back_none_that_its_row_had_before(tmp_path):
    settings = {"output": tmp_path, "id_column": "id"}
    dedupe(table(OFFICE, NEIGHBOUR).assign(id=[1, 2]), **settings)
    dedupe(table(HOME).assign(id=1), upsert=True, **settings).forget(HOME)
    assert dedupe(table(HOME, HOME).assign(id=[3, 4]), upsert=True, **settings).assignments.id.tolist() == [2, 3, 4]


def test_an_entity_that_a_ruling_made_stays_whole(tmp_path):
    rulings = pd.DataFrame({"a": [HOME], "b": [OFFICE], "relation": ["same"]})
    result = dedupe(table(HOME, HOME, OFFICE).assign(id=[1, 2, 3]), output=tmp_path, id_column="id", overrides=rulings)
    result.forget(ids=1)
    assert result.entities["size"].tolist() == [2]


def test_a_dry_run_says_the_same_and_changes_nothing(tmp_path, align):
    result = dedupe(table(HOME, HOME_AGAIN, OFFICE).assign(id=[1, 2, 3]), output=tmp_path / "out", id_column="id")
    (tmp_path / "ids.csv").write_text("id\n3\n")
    said = align("forget", "--result", "out", "--ids", "ids.csv", "--dry-run").stdout
    assert f"would go   {OFFICE}\nWould remove 1 rows, 1 spellings and 1 entities" in said
    assert "Give either" in align("forget", "--result", "out").stderr
    foreseen = result.forget(HOME, dry_run=True)
    assert Result(result.path).run == result.run and "forgotten_at" not in result.run
    assert replace(foreseen, dry_run=False) == result.forget(HOME)
