"""Write a table of invented addresses, each typed in several ways, with the truth beside them.

    python jobs/make_sample.py [--rows N] [--output FILE]

Rows with one `true_door` are one entity at door level, and likewise `true_building`. The divisions are real; the roads,
estates and phone numbers are made up.
"""

import argparse
import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import cn2an
import opencc
import pandas as pd

DISTRICTS = [
    (province, city, district)
    for province, city, districts in (
        ("浙江省", "杭州市", "西湖区 拱墅区 滨江区 余杭区"),
        ("广东省", "广州市", "天河区 越秀区 海珠区 番禺区"),
        ("四川省", "成都市", "武侯区 锦江区 金牛区 青羊区"),
        ("江苏省", "南京市", "玄武区 建邺区 栖霞区 江宁区"),
        ("湖北省", "武汉市", "洪山区 江汉区 武昌区 汉阳区"),
        ("", "上海市", "徐汇区 静安区 闵行区 杨浦区"),
    )
    for district in districts.split()
]
CHARACTERS = (
    "翠柏云溪锦澜瑞枫星河望月清泉嘉禾远帆晴川松涛兰亭景泰荣华康乐银杏紫竹丹桂白鹭金穗碧波朝晖文昌德馨梧桐海棠玉屏博雅"
)
FULL_WIDTH = str.maketrans("0123456789", "０１２３４５６７８９")
TRADITIONAL = opencc.OpenCC("s2t")


@dataclass(frozen=True)
class Building:
    province: str
    city: str
    district: str
    street: str
    estate: str
    number: int


def buildings(rng: random.Random) -> Iterator[Building]:
    while True:
        street = "".join(rng.sample(CHARACTERS, 2)) + rng.choice(("路", "街", "大道")) + f"{rng.randint(1, 999)}号"
        estate = "".join(rng.sample(CHARACTERS, rng.choice((3, 4)))) + rng.choice(("花园", "小区", "公寓", "广场"))
        region = rng.choice(DISTRICTS)
        yield from (Building(*region, street, estate, number) for number in rng.sample(range(1, 20), rng.randint(1, 3)))


def typed(at: Building, unit: int, room: int, rng: random.Random) -> str:
    full = at.province + at.city + at.district
    region = rng.choice((full, full, at.city + at.district, at.city, at.city[:-1] + at.district, at.district))
    site = rng.choice((at.street + at.estate,) * 4 + (at.street, at.estate, f"{at.estate} {at.street}"))
    door = rng.choice((
        f"{at.number}栋{unit}单元{room}室",
        f"{at.number}号楼{unit}单元{room}",
        f"{at.number}-{unit}-{room}",
        f"{cn2an.an2cn(at.number)}幢{cn2an.an2cn(unit)}单元{room // 100}楼{room}号",
    ))  # fmt: skip
    text = region + site + door
    rare = (text.translate(FULL_WIDTH), TRADITIONAL.convert(text), f"{text}（放快递柜）", f"王先生 13800000000 {text}")
    return rng.choice((text,) * 12 + rare)


def rows(seed: int) -> Iterator[tuple[str | None, int, int]]:
    rng, labels = random.Random(seed), count()
    for at in buildings(rng):
        building = next(labels)
        for unit, room in sorted({(rng.randint(1, 3), rng.randint(1, 18) * 100 + rng.randint(1, 4)) for _ in range(3)}):
            door = next(labels)
            yield from ((typed(at, unit, room, rng), door, building) for _ in range(rng.choice((1, 1, 2, 3, 4))))
        if rng.random() < 0.1:
            yield rng.choice((None, "", "不详", at.city + at.district)), next(labels), next(labels)


def sample(size: int, seed: int = 0) -> pd.DataFrame:
    table = pd.DataFrame(islice(rows(seed), size), columns=["address", "true_door", "true_building"])
    return table.sample(frac=1, random_state=seed, ignore_index=True).reset_index(names="id")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "data/samples/addresses.parquet")
    args = parser.parse_args()
    sample(args.rows).to_parquet(args.output, index=False)
