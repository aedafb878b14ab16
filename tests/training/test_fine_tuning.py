import random
import subprocess
import sys

import pandas as pd
import pytest

from address_align import InputError, compare
from address_align.matching.model import BUNDLED
from address_align.settings import Settings
from address_align.training.fine_tuning import Training, train

pytestmark = pytest.mark.slow

CHARACTERS = "翠柏云溪锦澜瑞枫星河望月清泉嘉禾远帆晴川松涛兰亭景泰荣华康乐"


@pytest.fixture
def pairs(tmp_path):
    """A user for whom an estate's gate is the estate, and its annex is not."""
    rng, rows = random.Random(0), []
    for _ in range(300):
        road, name = ("".join(rng.sample(CHARACTERS, 3)) for _ in range(2))
        estate = f"杭州市{road}路{rng.randint(1, 99)}号{name}花园"
        rows += [(estate, f"{estate}停车场", "same"), (estate, f"{estate}幼儿园", "related")]
    pd.DataFrame(rows, columns=["a", "b", "label"]).to_parquet(tmp_path / "pairs.parquet")
    return tmp_path / "pairs.parquet"


def test_fine_tuning_learns_the_users_view(align, pairs, tmp_path):
    done = align("train", "--input", pairs, "--output", "mine", "--epochs", "6")
    before, after = map(float, next(line for line in done.stdout.splitlines() if line.startswith("F1")).split()[1:])
    assert before < 0.5 and after > 0.9
    estate = "南京市珠江路1号紫竹花园"
    assert compare(estate, f"{estate}停车场", model=tmp_path / "mine").relation == "same"
    assert compare(estate, "南京市珠江路1号", model=tmp_path / "mine").relation == "same"


def test_from_nothing_with_and_without_a_teacher(sample_path, tmp_path):
    common = {"addresses": sample_path, "from_scratch": True, "epochs": 2}
    alone = train(Settings(output=tmp_path / "alone", **common))
    taught = train(Settings(output=tmp_path / "taught", teacher=BUNDLED, **common))
    assert alone.before == {} and min(alone.after["F1"], taught.after["F1"]) > 0.8
    assert alone.after != taught.after
    assert compare("杭州市翠柏路9号晴川花园3栋", "杭州市翠柏路9号3栋", model=alone.folder).relation == "same"


def test_refusals(pairs, tmp_path):
    pd.read_parquet(pairs).head(10).to_parquet(tmp_path / "few.parquet")
    for settings, message in (
        ({}, "Nothing to learn from"),
        ({"input": tmp_path / "few.parquet"}, "too few"),
        ({"input": pairs, "output": tmp_path}, "never written over"),
        ({"input": pairs, "teacher": tmp_path}, "no model.json"),
        ({"addresses": tmp_path / "few.parquet", "address_column": ["a"]}, "5 distinct addresses"),
    ):
        with pytest.raises(InputError, match=message):
            train(Settings(**{"output": tmp_path / "out"} | settings))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("command", ["train", "export"])
def test_without_the_extra_the_install_line_is_named(command):
    code = "import sys; sys.modules['torch'] = None; from address_align.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, command], capture_output=True, text=True)
    assert done.returncode == 2 and 'pip install ".[train]"' in done.stderr


@pytest.mark.parametrize(
    ("held_out", "after", "said"),
    [(500, 0.9, "no better"), (40, 1.0, "too few to tell"), (200, 0.91, "too few to tell"), (500, 0.95, "")],
)
def test_a_gain_that_the_held_out_pairs_do_not_show_is_warned_of(held_out, after, said):
    warning = Training("models/mine", held_out, "labelled", {"F1": 0.9}, {"F1": after}).warning
    assert said in warning if said else warning is None
