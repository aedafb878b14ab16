"""How many recipients get through the parser, on generated rows with surnames that the tagger was not taught.

    python jobs/measure_recipients.py [--input addresses.parquet] [--rows 2000]

Each address of the input, or of the generated sample, is given a recipient in each of the ways below.
"""

import argparse
import random

import pandas as pd
from make_sample import sample

from address_align.matching.model import Model

RARE_SURNAMES = [
    *"仇佘冼邝逄郗訾芮胥阚宓蔺谌缑禚笪岑粟覃亓仝邸栾郜嵇茹綦逯隋臧",
    "尉迟",
    "澹台",
    "宇文",
    "长孙",
    "端木",
    "公孙",
]
GIVEN = "煜珂楠昱烨骁沐宸瑾韬婧岚朔澄恺铮菁蓓笛漪伟芳敏静强军明华"
WAYS = {
    "name and phone first": "{name}{phone}{address}",
    "name and phone first, spaced": "{name} {phone} {address}",
    "name and phone last": "{address}{name}{phone}",
    "name and phone last, with commas": "{address},{name},{phone}",
    "phone, then name": "{address} {phone} {name}",
    "a label": "{address} 收件人:{name}",
    "收 after the name": "{address}{name}收",
    "a name alone, after a space": "{address} {name}",
}


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("--input", help="a Parquet file with a column named address")
    options.add_argument("--rows", type=int, default=2000)
    args = options.parse_args()
    rng, parser = random.Random(0), Model.load().parser
    typed = (pd.read_parquet(args.input) if args.input else sample(args.rows)).address.dropna()
    addresses = parser.addresses(rng.choices(typed.tolist(), k=args.rows))

    print(f"{'way':<36}name stays  phone stays  address is cut")
    for way, template in WAYS.items():
        names = [rng.choice(RARE_SURNAMES) + "".join(rng.choices(GIVEN, k=rng.choice((1, 2, 2)))) for _ in addresses]
        phones = [f"1{rng.choice('3589')}{rng.randrange(10**9):09}" for _ in addresses]
        rows = pd.DataFrame({"name": names, "phone": phones, "address": addresses})
        rows["read"] = parser.addresses([template.format(**row) for row in rows.to_dict("records")])
        name, phone, address = (
            sum(wanted in read for wanted, read in zip(rows[column], rows.read, strict=True)) / len(rows)
            for column in ("name", "phone", "address")
        )
        print(f"{way:<36}{name:10.1%} {phone:12.1%} {1 - address:15.1%}")


if __name__ == "__main__":
    main()
