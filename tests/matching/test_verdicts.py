"""Pairs that no rule settles, and the bundled model must."""

import pandas as pd
import pytest

from address_align import compare

TOWER = "武汉市建设大道568号国贸大厦"


@pytest.mark.parametrize("level", ["door", "building"])
@pytest.mark.parametrize(
    ("a", "b"),
    [
        (f"{TOWER}远帆公司", f"{TOWER}晴川超市"),
        (f"{TOWER}A座", TOWER),
        ("太和县三堂镇人民路1号", "太和县双浮镇人民路1号"),
        ("太和县三堂镇李庄村5号", "太和县三堂镇王寨村5号"),
        ("杭州市西湖区人民路58号", "杭州市拱墅区人民路58号"),
        ("济南市经四路8号", "济南市经十路8号"),
        ("南阳市银海钢材市场西场2号", "南阳市银海钢材市场"),
        ("南召县人民路康乐邮局对面", "南召县康乐邮局院内"),
        ("郑州市文治路与鼎尚街交叉口向北100米", "郑州市文治路与鼎尚街交叉口向北300米"),
        ("南京市湖南路5号肯德基", "南京市中央路201号肯德基"),
        ("盐城市新园路111号(CNX)", "盐城市新园路60号(CNX)"),
        ("西安市草滩生态产业园蔡伦路2号", "西安市草滩生态产业园南环路969号"),
        ("杭州市文三路9号", "杭州市文三路翠柏花园"),
        ("北京市朝阳区翠柏花园1栋101室", "北京市朝阳区锦澜花园1栋101室"),
    ],
)
def test_other_places_are_not_the_same(a, b, level):
    assert compare(a, b, level=level).relation != "same"


@pytest.mark.parametrize("level", ["door", "building"])
@pytest.mark.parametrize("name", ["reported", "traps"])
def test_the_kinds_that_users_report(root, name, level):
    pairs = pd.read_csv(root / f"tests/{name}.tsv", sep="\t")
    said = [compare(a, b, level=level).relation == "same" for a, b in zip(pairs.a, pairs.b, strict=True)]
    assert pairs[said != (pairs[level] == "same")].a.tolist() == []


def test_the_evidence_is_given_part_by_part():
    found = compare("杭州市西湖区人民路58号鲁河红花园3栋201", "杭州市人民路60号鲁河红花园3栋201")
    assert found.evidence == {
        "city": "agrees", "county": "missing", "road": "agrees", "number": "differs", "name": "agrees",
        "building": "agrees", "door": "agrees",
    }  # fmt: skip
    assert found.how_common == {"road": "common", "name": "rare"}
