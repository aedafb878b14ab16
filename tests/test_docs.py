"""The manual's examples print what it says, and its links lead somewhere.

Lines that start with `#>` show some of what the code above them prints, in order. A table whose first column is
`address` shows some rows of the result that was written last. In both, … stands for any text.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from address_align import dedupe

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```|^(\| `address` \|.*?)\n\n", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^[^#\n].*\n(?:#>.*\n)*", re.MULTILINE)
# These install, never end, need a checkpoint or take minutes, so other tests cover them. The last is an excerpt.
NOT_RUN = re.compile("^(make|pip) |align (serve|train|export)|jobs/(cluster|benchmark)|job\\.run", re.MULTILINE)


def examples(page):
    found = EXAMPLE.findall(page.read_text(encoding="utf-8"))
    return [(language or "table", code or table) for language, code, table in found if not NOT_RUN.search(code)]


def fits(shown, found):
    pattern = ".*".join(map(re.escape, " ".join(shown.split()).split("…")))
    return re.fullmatch(pattern, " ".join(found.split())) is not None


def assert_printed(code, printed):
    shown = re.findall("^#>(.*)", code, re.MULTILINE)
    assert shown or not printed, f"The manual shows nothing of what this prints:\n{code}{printed}"
    unread = iter(printed.splitlines())
    for line in shown:
        assert any(fits(line, found) for found in unread), f"{line!r} is missing:\n{code}{printed}"


def cells(table):
    """The rows of a Markdown table, with its header first."""
    header, _, *rows = table.replace("`", "").splitlines()
    return [[cell.strip() for cell in row.strip("|").split("|")] for row in (header, *rows)]


def as_written(value):
    if pd.isna(value):
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.2f}" if isinstance(value, float) else str(value)


def assert_rows(table, folder):
    last = max([*folder.glob("*/records"), *folder.glob("*/links")], key=lambda path: path.stat().st_mtime_ns)
    written = pd.read_parquet(last).set_index("address", drop=False).astype(object)
    header, *rows = cells(table)
    for row in rows:
        found = list(map(as_written, written.loc[row[0], header]))
        assert all(map(fits, row, found)), f"{row} is {found}"


@pytest.fixture
def shell(align):
    """Runs one line, which must succeed, and gives what it printed. `align` runs in this process."""

    def run(line):
        program, *arguments = shlex.split(line, comments=True)
        if program == "align":
            done = align(*arguments)
        else:
            line = re.sub("^python ", f"{shlex.quote(sys.executable)} ", line)
            done = subprocess.run(["bash", "-ec", line], capture_output=True, text=True)
        assert done.returncode == 0, line + done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_print_what_is_shown(page, shell, tmp_path, monkeypatch, capfd):
    shutil.copytree(ROOT / "data/samples", tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.aligned"))
    (tmp_path / "jobs").symlink_to(ROOT / "jobs")
    monkeypatch.chdir(tmp_path)
    for kind, text in examples(page):
        if kind == "table":
            assert_rows(text, tmp_path)
        elif kind == "python":
            exec(text, {})
            assert_printed(text, capfd.readouterr().out)
        else:
            for command in COMMAND.findall(text):
                assert_printed(command, shell(command.splitlines()[0]))


def test_other_output_is_noticed():
    assert_printed("#> rows 7\n#> result …\n", "rows    7\nentities 4\nresult  /a/b\n")
    for shown in ("#> rows 8\n", "#> entities 4\n#> rows 7\n", ""):
        with pytest.raises(AssertionError):
            assert_printed(shown, "rows    7\nentities 4\n")


@pytest.mark.parametrize("name", ["README.md", "README.zh.md"])
def test_the_first_table_shows_real_doors_buildings_and_sites(name):
    table = re.search(r"^\|.*?\n\n", (ROOT / name).read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)[0]
    addresses, *levels = zip(*cells(table.strip())[1:], strict=True)
    records = dedupe(list(addresses), nested=True).records
    for column, shown in zip(("entity_id", "building_id", "site_id"), levels, strict=True):
        assert list(map(int, shown)) == list(records[column].factorize()[0] + 1)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            file = page.parent / target if target else page
            if not file.exists() or (anchor and anchor not in anchors(file)):
                broken.append(f"{page.name}: {target}#{anchor}")
    assert broken == []
