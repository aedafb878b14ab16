"""Fail when a scoreboard figure falls clearly below what docs/figures.md states.

python .ci/accuracy.py SCOREBOARD
"""

import re
import subprocess
import sys
from pathlib import Path

SLACK = 0.015

figures = (Path(__file__).parents[1] / "docs/figures.md").read_text(encoding="utf-8")
accuracy = figures.partition("\n## Accuracy\n")[2].partition("\n## ")[0]
stated = re.findall(r"^\| `(\w+\.\w+)` \| ([\d.]+) \|", accuracy, re.MULTILINE)
assert stated, "docs/figures.md states no figures"
sections = dict.fromkeys(name.partition(".")[0] for name, _ in stated)
align = Path(sys.executable).with_name("align")
output = subprocess.check_output([sys.executable, sys.argv[1], *sections, "--align", align], text=True)
measured = {name: float(value) for name, value in map(str.split, output.splitlines())}
failed = False
for name, value in stated:
    worse = measured[name] > float(value) if name.endswith("false_merges") else measured[name] < float(value) - SLACK
    print(f"{name} {measured[name]} (stated {value}){' FELL' * worse}")
    failed |= worse
sys.exit(failed)
