import numpy as np
import pytest

from address_align.address.places import parse_places
from address_align.address.rules import REASONS, RULE_NAMES, Rule, judge
from address_align.address.traits import Traits

TOWER = "武汉市建设大道568号国贸大厦"


@pytest.mark.parametrize(
    ("a", "b", "door", "building"),
    [
        (f"{TOWER}12层1205", f"{TOWER}1205室", "equal", "equal"),
        (f"{TOWER}301室", f"{TOWER}401室", "other_door", "equal"),
        (f"{TOWER}301室", TOWER, "other_door", "equal"),
        (f"{TOWER}A座", TOWER, "other_building", "other_building"),
        (f"{TOWER}A座远帆公司", f"{TOWER}远帆公司", "other_building", "same_parts"),
        (f"{TOWER}远帆公司", f"{TOWER}晴川超市", "other_tenant", "other_tenant"),
        (f"{TOWER}301室远帆公司", f"{TOWER}301室晴川超市", "same_room", "same_room"),
        ("杭州市西湖区文三路9号", "杭州市拱墅区文三路9号", "model", "model"),
        ("杭州市江干区新安路9号", "杭州市桐庐县新安路9号", "same_parts", "same_parts"),
        ("杭州市西湖区新安路9号", "杭州市桐庐县新安路9号", "other_county", "other_county"),
        ("朝阳区工农大路61号", "上海市工农大路61号", "other_city", "other_city"),
        ("朝阳区工农大路61号", "长春市工农大路61号", "same_parts", "same_parts"),
        ("太和县三堂镇人民路1号", "太和县双浮镇人民路1号", "other_township", "other_township"),
        ("济南市经四路8号", "济南市经十路8号", "other_road", "other_road"),
        ("北京市东三环路8号", "北京市三环路8号", "other_road", "other_road"),
        ("杭州市文三路9号翠柏花园", "杭州市学院路70号翠柏花园", "model", "model"),
        ("深圳市向阳新村六巷5号", "深圳市向阳新村六巷7号", "other_building", "other_building"),
        ("南京市安乐村113号", "南京市安乐村113号楼", "equal", "equal"),
        ("南阳市银海钢材市场西场2号", "南阳市银海钢材市场", "other_number", "other_number"),
        ("南阳市钢材市场", "南阳市银海钢材市场", "wider_place", "model"),
        ("南召县人民路康乐邮局对面", "南召县康乐邮局院内", "wider_place", "wider_place"),
        ("郑州市文治路与鼎尚街交叉口向北100米", "郑州市文治路与鼎尚街交叉口向北300米", "wider_place", "wider_place"),
        ("厦门市翔云路95号605单元之一X71区", "厦门市翔云路95号605单元之一X1区", "other_phase", "other_phase"),
        ("南京市湖南路5号肯德基", "南京市中央路201号肯德基", "other_road", "other_road"),
        ("南京市中山北路8号如家酒店", "南京市中山北路508号如家酒店", "other_number", "other_number"),
        ("北京市劲松七区705楼", "北京市劲松七区706楼", "other_building", "other_building"),
        ("北京市安贞西里12楼502", "北京市安贞西里13楼502", "other_building", "other_building"),
        ("重庆市万州区人民路12号", "重庆市渝中区人民路12号", "other_county", "other_county"),
        ("90 Zhongshan Road, Hangzhou", "90 Zhongshan Road, Guangzhou", "other_village", "other_village"),
        ("南京市中山北路8号对面", "南京市中山北路8号", "other_building", "other_building"),
        ("南京市珠江路两百号翠柏花园Ⅱ期A塔3O2", "南京市珠江路200号翠柏花园二期A座302", "equal", "equal"),
        (f"{TOWER}地下一层", f"{TOWER}B1层", "equal", "equal"),
        ("洛阳市玻璃厂 影院街7号", "洛阳市周王城广场 影院街7号", "model", "model"),
        ("南通市人民东路板桥东村", "南通市五一路板桥东村", "vague", "model"),
        ("溧水区外环路尹庄", "溧水区尹庄", "vague", "model"),
        ("北京朝阳-芍药居-惠新西街33号", "北京朝阳-芍药居-高原街4号", "other_road", "other_road"),
        ("赣州市赣南广场 二街33号商住楼", "赣州市赣南广场 一街41号商住楼", "other_number", "model"),
        ("盐城市新园路111号(CNX)", "盐城市新园路60号(CNX)", "other_number", "other_number"),
        ("西安市草滩生态产业园蔡伦路2号", "西安市草滩生态产业园南环路969号", "other_road", "other_road"),
        ("南宁市大学路1号北大机电市场3街13号", "南宁市大学路1号北大机电市场4街10号", "other_building", "model"),
        ("济宁市薛口建材市场包钢路38号", "济宁市薛口建材市场", "other_number", "model"),
        ("深圳市爱国路13号水库新村138号301", "深圳市爱国路13号水库新村251号", "other_door", "other_building"),
        (f"{TOWER}A栋、B栋B栋702", f"{TOWER}B座702室", "equal", "equal"),
        ("昌吉市军户农场二连", "昌吉市军户农场十二连", "other_name", "other_name"),
        (f"{TOWER}仓库整套", f"{TOWER}仓库", "equal", "equal"),
        ("杭州市文三路9号1/2层甲乙公司", "杭州市文三路9号1/2层丙丁商行", "other_tenant", "other_tenant"),
        ("杭州市文三路9号", "杭州市文三路翠柏花园", "nothing_shared", "nothing_shared"),
    ],
)
def test_rule_in_both_directions(a, b, door, building):
    for level, expected in (("door", door), ("building", building)):
        rules, _ = judge(Traits(parse_places([a, b], level)), np.array([0, 1]), np.array([1, 0]), level)
        assert [RULE_NAMES[rule] for rule in rules] == [expected] * 2


def test_each_rule_has_a_reason_and_is_documented(root):
    manual = (root / "docs/matching.md").read_text(encoding="utf-8")
    assert [rule for rule in Rule if rule not in REASONS or f"`{RULE_NAMES[rule]}`" not in manual] == []
