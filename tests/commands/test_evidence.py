"""What only a whole table shows: common words, boilerplate, and entities as wholes."""

import random
from itertools import combinations

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from address_align import compare, dedupe, link

CHARACTERS = "翠柏云溪锦澜瑞枫星河望月清泉嘉德远帆博川松涛铭亭卓泰荣华康乐"  # No two sound alike.


def names(count, size, seed=0):
    rng = random.Random(seed)
    return list(dict.fromkeys("".join(rng.sample(CHARACTERS, size)) for _ in range(2 * count)))[:count]


def run(addresses, **settings):
    return dedupe(pd.DataFrame({"address": addresses}), **settings)


def groups(result):
    return pd.factorize(result.records.entity_id)[0].tolist()


@pytest.mark.parametrize(
    "template", ["{}(迅捷速运城北分拨站)", "【每日鲜选】{}", "{} 云雀到家", "{} 顺达物流园发货", "{}顺达物流园发货"]
)
def test_words_on_every_row_change_no_entity_and_are_reported(sample, template):
    known = sample[sample.address.str.len() > 8]
    plain, labelled = run(known.address), run(known.address.map(template.format))
    assert groups(labelled) == groups(plain)
    assert plain.run["warnings"] == [] and len(labelled.run["warnings"]) == 1
    assert template.strip("{}()【】 ") in repr(labelled).partition("warning")[2]


def test_words_that_are_too_few_to_find_tie_nothing():
    addresses = [f"杭州市{name}路{number}号 顺达物流园发货" for number, name in enumerate(names(9, 3), 1)]
    result = run(addresses, level="building")
    assert result.run["warnings"] == [] and result.records.entity_id.is_unique


def test_stalls_whose_digits_look_alike_stay_apart():
    stalls = [
        (floor, stall)
        for floor in (1, 2, 3)
        for stall in (*range(1, 10), *range(100, 120), *range(200, 210), *range(1010, 1020), *range(2110, 2120))
    ]
    result = run([f"义乌市稠州北路399号国际商贸城{floor}楼{stall}室" for floor, stall in stalls])
    assert result.records.entity_id.is_unique


def test_explain_and_link_leave_boilerplate_out_too():
    addresses = [f"杭州市{name}路{number}号" for number, name in enumerate(names(40, 3), 1)]
    labelled = pd.DataFrame({"address": [f"{address}(迅捷速运城北分拨站)" for address in addresses]})
    assert dedupe(labelled).explain(0, 1).comparison.a["address"] == addresses[0]
    linked = link(labelled, pd.DataFrame({"address": addresses}))
    assert linked.links.reference_id.tolist() == list(range(40)) and len(linked.run["warnings"]) == 1


def test_a_quarter_ties_nothing_even_on_few_of_the_rows():
    quarter = [f"上饶市(信州区锦程商圈){name}路{number}号" for number, name in enumerate(names(30, 2), 1)]
    others = [f"南京市{name}路{number}号" for number, name in enumerate(names(2000, 3), 1)]
    result = run(quarter + others, level="building")
    assert result.run["warnings"] == [] and result.records.entity_id[:30].is_unique


def test_a_large_site_with_two_gates_ties_its_own_rows():
    gates = ["文三路90号", "学院路12号", ""]
    rooms = [(building, floor * 100 + 1) for building in range(1, 9) for floor in range(1, 7)]
    result = run([f"杭州市西湖区{gate}鹭屿听澜花园{building}栋{room}室" for building, room in rooms for gate in gates])
    assert result.run["warnings"] == [] and groups(result) == [number // 3 for number in range(3 * len(rooms))]


def test_no_entity_holds_two_addresses_that_the_scorer_calls_different():
    result = run(
        [f"北京{name}景园1栋101室" for name in names(300, 2)] + [f"北京{name}1栋101室" for name in names(300, 4)]
    )
    members = result.records.groupby("entity_id").address.agg(list)
    assert members.str.len().max() < 5
    assert [pair for own in members for pair in combinations(own, 2) if compare(*pair).relation == "different"] == []


def test_a_bare_road_does_not_join_a_name_that_the_scorer_sets_against_it():
    addresses = [f"北京{site}1栋101室" for site in ("望溪路", "望溪路碧桐家园", "碧桐家园")]
    assert compare(addresses[0], addresses[2]).relation == "different"
    first, _, last = groups(run(addresses))
    assert first != last


def test_the_shops_of_a_market_stay_apart():
    shops = [f"义乌市稠州北路399号国际商贸城{name}商行" for name in names(1000, 3)]
    assert (run(shops).records.entity_size > 1).mean() <= 0.02


def test_blocking_offers_what_the_model_accepts():
    twins = [
        ("青岛市城阳区鲁河红花园3号楼1单元502", "青岛市城阳区鲁荷红花园3号楼1单元502"),
        ("青岛市城阳区汇豪观邸(东门进)7号楼801", "青岛市城阳区青特金地汇豪观邸7号楼801"),
        ("杭州市西湖区晴川雅苑二期5栋1103", "杭州市西湖区晴川雅苑5栋1103"),
        ("西安市雁塔区锦澜华庭6号楼1202", "西安市雁塔区锦澜华庭61202"),
        ("石河子市四小区5栋301", "石河子市4小区5栋301"),
        ("南京市建邺区黄山路76号望月松涛苑9栋604", "南京市建邺区恒山路望月松涛苑9栋604"),
        ("成都市金牛区蜀西环街59号11栋3楼1号", "成都市金牛区蜀西环街59号11栋1单元3楼1号"),
        ("1814 S Paulina St", "1814 S. Paulina"),
        ("12 Queen's Road, Leeds", "12 Queens Rd, Leeds"),
    ]
    result = run([address for pair in twins for address in pair])
    assert groups(result) == [number // 2 for number in range(2 * len(twins))]
    assert "name (rare here)" in result.explain(0, 1).evidence
    assert "missing on one side: phase" in repr(result.explain(4, 5))


def test_recipients_reach_no_table_but_records(tmp_path):
    typed = [
        "赖文峰13800001111杭州市文三路19号翠柏花园",
        "杭州市文三路19号翠柏花园王小明13800002222",
        "太和县三堂镇李庄村侯英露收",
    ]
    result = dedupe(pd.DataFrame({"address": typed}), output=tmp_path)
    state = [pq.read_table(file).to_pylist() for file in (tmp_path / "_state").glob("*.parquet")]
    kept = f"{state}{result.entities.to_csv()}{result.pairs.to_csv()}{(tmp_path / 'report.html').read_text()}"
    assert "翠柏花园" in kept and not [word for word in ("赖文峰", "王小明", "侯英露", "1380000") if word in kept]


def test_an_input_may_keep_its_own_column_named_as_the_newest_of_ours():
    result = dedupe(pa.table({"address": ["杭州市文三路9号"], "address_granularity": ["mine"]}))
    assert result.records.address_granularity[0] == "mine" and "--column-prefix" in result.run["warnings"][0]
    assert result.with_threshold(0.6).records.address_granularity[0] == "mine"
