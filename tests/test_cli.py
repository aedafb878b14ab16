import json
import os
import pty
import re
import subprocess
import termios

import pandas as pd
import pytest

from address_align import compare

STAGES = ["read", "boilerplate", "parse", "learn", "collapse", "terms", "block", "score", "cluster", "ids", "write"]


def test_run_prints_its_stages_and_a_summary_and_nothing_of_ray(align, sample, tmp_path):
    sample.to_parquet(tmp_path / "订单.parquet")
    done = align("run", "--input", "订单.parquet")
    assert done.returncode == 0
    assert [line.partition(":")[0] for line in done.stderr.splitlines()] == STAGES
    lines = ["rows", "entities", "detail", "duplicates", "not", "issues", "time", "result", "report"]
    assert [line.split()[0] for line in done.stdout.splitlines()] == lines
    run = json.loads((tmp_path / "订单.aligned/run.json").read_text(encoding="utf-8"))
    assert (run["format_version"], run["rows"], list(run["stages"])) == (3, 2000, STAGES)


def test_a_terminal_gets_one_bar_a_stage(align_command, sample_path, tmp_path):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    subprocess.run([align_command, "run", "--input", sample_path, "--output", tmp_path], stderr=theirs, check=True)
    os.set_blocking(ours, False)
    shown = b""
    with pytest.raises(BlockingIOError):
        while True:
            shown += os.read(ours, 1 << 16)
    assert re.findall(r"(\w+) +100%[^\r]*\r\n", shown.decode()) == STAGES


def test_score_keeps_rows_and_order(align, cases, tmp_path):
    pairs = cases.rename(columns={"a": "left"})
    pairs.loc[0, "b"] = None
    pairs.to_parquet(tmp_path / "pairs.parquet")
    (tmp_path / "c.toml").write_text('partition_rows = 50\na_column = "left"')
    assert align("score", "--input", "pairs.parquet", "--output", "out.parquet", "--config", "c.toml").returncode == 0
    scored = pd.read_parquet(tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(scored.drop(columns=["score", "relation"]), pairs)
    alone = [compare(a, b) for a, b in zip(pairs.left, pairs.b, strict=True)]
    assert list(zip(scored.score, scored.relation, strict=True)) == [(c.score, c.relation) for c in alone]


def test_compare_shows_both_parses_and_the_reason(align):
    shown = align("compare", "南昌市贤士一路12号3栋301室", "南昌贤士一路12号3-401").stdout
    assert re.search(r"^room +301 +401$", shown, re.MULTILINE)
    assert re.search(r"score +0.000\nrelation +related\nreason +.*other_door", shown)
    assert re.search(r"^evidence +agrees: city, road \(\w+\), number, building\n +differs: door$", shown, re.MULTILINE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run", "No input"),
        ("run --input gone.parquet", "does not exist"),
        ("run --input c.toml", "Cannot read"),
        ("run --input pairs.parquet", "--address-column one of: 'a', 'b', 'n'"),
        ("run --input pairs.parquet --address-column x", "no column 'x'"),
        ("run --input pairs.parquet --address-column n", "holds double, not text"),
        ("run --input pairs.parquet --address-column a --id-column n", "not text or integers"),
        ("run --input taken.parquet", "--column-prefix"),
        ("run --input pairs.parquet --config c.toml", "Unknown setting 'levle'"),
        ("run --input pairs.parquet --threshold 7", "threshold is 7"),
        ("run --input pairs.parquet --address-column a --model nowhere", "not a whole model folder"),
        ("run --input pairs.parquet --address-column a --output c.toml", "not an earlier result"),
        ("run --input pairs.parquet --address-column a --output c.toml/x", "Cannot write"),
        ("run --input pairs.parquet --address-column a --ray-address 127.0.0.1:1", "Cannot join Ray"),
        ("parse --input taken.parquet", "No output"),
        ("parse --input taken.parquet --output parts.txt", ".parquet, .csv or .xlsx"),
        ("parse --input taken.parquet --output taken.parquet", "is the input"),
        ("score --input pairs.parquet --output pairs.parquet", "is the input"),
        ("score --input taken.parquet --output out.parquet", "--a-column"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(align, tmp_path, arguments, message):
    pd.DataFrame({"a": ["文三路9号"], "b": ["文三路9号"], "n": [1.5]}).to_parquet(tmp_path / "pairs.parquet")
    pd.DataFrame({"address": ["文三路9号"], "entity_id": [1]}).to_parquet(tmp_path / "taken.parquet")
    (tmp_path / "c.toml").write_text('levle = "door"')
    done = align(*arguments.split())
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["c.toml", "pairs.parquet", "taken.parquet"]
