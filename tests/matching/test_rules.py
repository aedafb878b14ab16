import pytest

from address_align.matching.rules import REASONS, RULE_NAMES, Rule, judge
from address_align.matching.screen import pairs_of_texts

TOWER = "武汉市建设大道568号国贸大厦"


@pytest.mark.parametrize(
    ("a", "b", "door", "building"),
    [
        (f"{TOWER}12层1205", f"{TOWER}1205室", "equal", "equal"),
        (f"{TOWER}地下一层", f"{TOWER}B1层", "equal", "equal"),
        (f"{TOWER}A栋、B栋B栋702", f"{TOWER}B座702室", "equal", "equal"),
        (f"{TOWER}仓库整套", f"{TOWER}仓库", "equal", "equal"),
        ("南京市珠江路两百号翠柏花园Ⅱ期A塔3O2", "南京市珠江路200号翠柏花园二期A座302", "equal", "equal"),
        ("长春市朝阳区工农大路61号", "长春市工农大路61号", "same_parts", "same_parts"),
        ("温州市永嘉县人民医院", "温州市人民医院", "model", "model"),
        (f"{TOWER}1号厂房", f"{TOWER}1号办公楼", "model", "model"),
        (f"{TOWER}301室远帆公司", f"{TOWER}301室晴川超市", "model", "model"),
        ("灌云县同兴镇", "灌云县同兴镇", "vague", "vague"),
        ("朝阳区工农大路61号", "上海市工农大路61号", "other_city", "other_city"),
        ("90 Zhongshan Road, Hangzhou", "90 Zhongshan Road, Guangzhou", "other_city", "other_city"),
        ("杭州市西湖区新安路9号", "杭州市桐庐县新安路9号", "other_county", "other_county"),
        ("重庆市万州区人民路12号", "重庆市渝中区人民路12号", "other_county", "other_county"),
        ("西安市长安路南段7号", "西安市长安路北段7号", "other_section", "other_section"),
        ("南京市中山北路8号如家酒店", "南京市中山北路508号如家酒店", "other_number", "other_number"),
        ("北京市芍药居2号院1栋101", "北京市芍药居14号院1栋101", "other_phase", "other_phase"),
        ("武汉市理工大学梅苑3栋101", "武汉市理工大学桂苑3栋101", "other_phase", "other_phase"),
        ("昌吉市军户农场二连", "昌吉市军户农场十二连", "other_phase", "other_phase"),
        ("深圳市向阳新村六巷5号", "深圳市向阳新村六巷7号", "other_building", "other_building"),
        ("北京市劲松七区705楼", "北京市劲松七区706楼", "other_building", "other_building"),
        ("北京市安贞西里12楼502", "北京市安贞西里13楼502", "other_building", "other_building"),
        ("南京市中山北路8号对面", "南京市中山北路8号", "other_building", "other_building"),
        (f"{TOWER}301室", f"{TOWER}401室", "other_door", "equal"),
        (f"{TOWER}301室", TOWER, "other_door", "equal"),
        (f"{TOWER}A座", TOWER, "other_door", "model"),
        ("杭州市翠柏花园3栋2层", "杭州市翠柏花园3栋2单元", "other_door", "equal"),
        ("杭州市翠柏花园1栋12室", "杭州市翠柏花园11栋2室", "other_building", "other_building"),
        ("南京市第一幼儿园", "南京市第二幼儿园", "other_name", "other_name"),
        ("杭州市西湖区文三路9号", "杭州市拱墅区文三路9号", "model", "model"),
        ("杭州市文三路9号翠柏花园", "杭州市学院路70号翠柏花园", "model", "model"),
        ("杭州市翠柏花园二期3栋201", "杭州市翠柏花园3栋201", "model", "model"),
        ("杭州市翠柏花园6号楼1202", "杭州市翠柏花园61202", "model", "model"),
    ],
)
def test_rule_in_both_directions(model, a, b, door, building):
    for level, expected in (("door", door), ("building", building)):
        rules = judge(pairs_of_texts([a, b], [b, a], model.parser, level))
        assert [RULE_NAMES[rule] for rule in rules] == [expected] * 2


def test_each_rule_has_a_reason_and_is_documented(root):
    manual = (root / "docs/matching.md").read_text(encoding="utf-8")
    assert [rule for rule in Rule if rule not in REASONS or f"`{RULE_NAMES[rule]}`" not in manual] == []
