import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from address_align import InputError, compare
from address_align.matching.evidence import evidence_names
from address_align.matching.marking import CHANNELS, Marked
from address_align.matching.model import BUNDLED, Model
from address_align.matching.predictor import Predictor
from address_align.matching.session import Runtime
from address_align.parsing.schema import PARSER_VERSION


def screened(a, b):
    return Model.load().screened(a, b, "building")


@pytest.mark.parametrize("level", ["door", "building"])
def test_written_out_cases(cases, level):
    said = [compare(a, b, level=level).relation == "same" for a, b in zip(cases.a, cases.b, strict=True)]
    assert cases[said != (cases[level] == "same")].a.tolist() == []


@pytest.mark.parametrize(
    ("a", "b", "relation"),
    [
        ("南昌市贤士一路12号3栋301室", "南昌市贤士一路12号3栋401室", "related"),
        ("杭州市文三路9号翠柏花园3栋", "杭州市文三路9号翠柏花园", "related"),
        ("杭州市文三路9号翠柏花园", "杭州市学院路70号晴川大厦", "different"),
        ("徐州市中山北路29号", "南京市中山北路29号", "different"),
        (None, "", "different"),
    ],
)
def test_relations(a, b, relation):
    assert compare(a, b).relation == relation


def test_a_score_depends_on_neither_side_nor_batch(cases):
    model = Model.load()
    whole = Predictor(model, Runtime(batch_size=4096))(screened(cases.a, cases.b))
    assert np.array_equal(whole, Predictor(model, Runtime(batch_size=1))(screened(cases.b[::-1], cases.a[::-1]))[::-1])


def test_one_answer_serves_every_level(model, cases):
    at_door, at_building = (Predictor(model)(model.screened(cases.a, cases.b, level)) for level in ("door", "building"))
    assert np.array_equal(at_door, at_building)


def test_what_differs_is_marked_and_numbers_differ_as_wholes(model):
    tokens = Marked(screened(["翠柏路12号"], ["翠北路120号"]), model.lexicon).tokens(np.array([0]))[0]
    in_gap = tokens[:, 1 + list(CHANNELS).index("gap")] > 0
    marked = [character for character, flag in zip("翠柏路12号 翠北路120号", in_gap, strict=False) if flag]
    assert "".join(marked) == "柏12北120"


def test_a_model_reads_with_its_own_tagger_and_names_its_parser(model):
    assert model.manifest.parser_version == PARSER_VERSION
    assert model.tagger == (BUNDLED / "tagger.onnx").read_bytes()
    assert set(model.manifest.evidence) <= set(evidence_names(model.parser))


def test_the_bundled_model_is_small():
    assert sum(file.stat().st_size for file in BUNDLED.iterdir()) < 10_000_000


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.json", "{", "not a whole model folder"),
        ("model.json", json.dumps({"format_version": 99}), "needs a newer"),
        ("model.json", json.dumps({"format_version": 2, "parser_version": 99}), "needs a newer"),
        ("tagger.onnx", "x", "tagger.onnx is damaged"),
        ("bigrams.zlib", "x", "not a whole model folder"),
        ("model.onnx", "x", "model.onnx is damaged"),
    ],
)
def test_a_damaged_model_folder(tmp_path, file, content, message):
    folder = shutil.copytree(BUNDLED, tmp_path / "model")
    (folder / file).write_text(content)
    with pytest.raises(InputError, match=message):
        compare("文三路9号", "文三路9号翠柏花园", model=folder)


def test_compare_imports_neither_ray_nor_torch():
    code = "import sys, address_align; address_align.compare('a', 'b'); print({'ray', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
