import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from address_align.matching.name_pairs import NamePairs
from address_align.parsing.row_names import cleaned_name, name_keys
from address_align.parsing.sounds import by_sound

PIECES = [
    "远帆",
    "华星",
    "自行车",
    "北村",
    "杭州",
    "市",
    "咖啡",
    "花园",
    "有限公司",
    "店",
    "文三路",
    "(",
    ")",
    "-",
    "西门",
    "二期",
    "7",
    "KFC",
    "公共",
    "厕所",
    "·",
]
NAMES = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join)


@pytest.mark.parametrize(
    ("typed", "core", "branch"),
    [
        ("瑞幸咖啡（文三路店）", "瑞幸咖啡", "文三路"),
        ("瑞幸咖啡文三路店", "瑞幸咖啡", "文三路"),
        ("老娘舅-文三路店", "老娘舅", "文三路"),
        ("老王五金建材店", "老王五金建材店", ""),
        ("杭州市远帆貿易有限公司滨江分公司", "远帆贸易", "滨江"),
        ("远帆(杭州)贸易有限公司", "远帆贸易", ""),
        ("杭州银行", "杭州银行", ""),
        ("翠柏花园(二期)", "翠柏花园二期", ""),
        ("远帆贸易 电话:13800000000", "远帆贸易", ""),
        ("无", "", ""),
    ],
)
def test_core_and_branch(typed, core, branch):
    keys = name_keys(cleaned_name(typed))
    assert (keys.name_written, keys.name_branch) == (core, by_sound(branch))


@given(NAMES, NAMES)
def test_a_name_matches_itself_and_sides_do_not_count(a, b):
    keys = [name_keys(cleaned_name(name)) for name in (a, b)]
    if all(each.name_core for each in keys):
        places = pa.Table.from_pylist([each._asdict() for each in keys])
        pairs = NamePairs(places, np.array([0, 0, 1]), np.array([0, 1, 0]))
        assert not pairs.differ[0] and pairs.likeness[0] == pytest.approx(1)
        assert (pairs.differ[1], pairs.likeness[1]) == (pairs.differ[2], pairs.likeness[2])
