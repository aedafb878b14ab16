"""What a release offered and stored still works. Add to tests/stored, and never change what is there."""

import inspect
import json
import shutil
from operator import attrgetter

import numpy as np
import pandas as pd
import pyarrow.dataset as ds
import pytest
import torch

import address_align
from address_align import LinkResult, Result, compare, dedupe, link
from address_align.api import write_report
from address_align.cli import align
from address_align.matching.encoding import Encoded
from address_align.matching.marking import Marked
from address_align.matching.model import Model
from address_align.matching.predictor import Predictor
from address_align.settings import load_settings
from address_align.training.storage import load_network

TABLES = ("records", "entities", "pairs", "changes", "aliases")


@pytest.fixture(params=["1", "2"])
def stored(root, tmp_path, request):
    """The samples of one format version."""
    return shutil.copytree(root / "tests/stored" / request.param, tmp_path / "stored")


def columns(folder):
    return set(ds.dataset(folder).schema)


def keys(run):
    """The keys of run.json, and of what it holds outside `stages` and `state`."""
    inner = {name: value for name, value in run.items() if isinstance(value, dict) and name not in ("stages", "state")}
    return set(run) | {f"{name}.{key}" for name, value in inner.items() for key in value}


def test_names_flags_and_config_keys_remain(stored):
    assert issubclass(address_align.InputError, address_align.AlignError)
    for name, arguments in json.loads((stored / "arguments.json").read_text()).items():
        now = inspect.signature(attrgetter(name)(address_align)).parameters
        assert list(now)[: len(arguments.split())] == arguments.split()
    for command, flags in json.loads((stored / "flags.json").read_text()).items():
        assert set(flags.split()) <= {flag for option in align.commands[command].params for flag in option.opts}
    assert load_settings(stored / "config.toml").address_column == ["city", "detail"]


def test_a_result_opens_and_answers(stored):
    result = Result(stored / "result")
    assert [len(getattr(result, name)) for name in ("records", "entities", "changes", "aliases")] == [6, 3, 2, 1]
    assert result.members(result.aliases.entity_id[0]).id.tolist() == [5, 6, 7]
    assert result.explain(0, 1).merged and "3 at door level" in repr(result)
    assert "望月花园" in write_report(str(result.path)).read_text()
    assert result.with_threshold(0.5).records.entity_id.equals(result.records.entity_id)


def test_a_result_hands_on_its_ids_and_its_columns(stored, tmp_path):
    before = Result(stored / "result")
    back_in_other_words = pd.DataFrame({"id": [8], "address": ["南京珠江路688号卓越大厦1205"]})
    tonight = pd.concat([before.records[["id", "address"]], back_in_other_words], ignore_index=True)
    tonight.to_parquet(tmp_path / "orders.parquet")
    after = dedupe(tmp_path / "orders.parquet", id_column="id", previous=before.path)
    (retired,) = before.changes.entity_id[before.changes.change == "retired"]
    assert after.records.entity_id.tolist() == [*before.records.entity_id, retired]
    assert after.aliases.equals(before.aliases) and keys(before.run) <= keys(after.run)
    assert all(columns(before.path / name) <= columns(after.path / name) for name in TABLES)


def test_an_appended_result_is_looked_up_in_forgotten_from_and_appended_to(root, tmp_path):
    result = Result(shutil.copytree(root / "tests/stored/2/appended", tmp_path / "appended"))
    estate, office = result.records.entity_id
    assert result.lookup(["成都望月花园锦澜路18号", "武汉建设大道568号2106"]).entity_id.tolist() == [estate, office]
    more = pd.DataFrame({"id": [50], "address": ["武汉建设大道568号2106"]})
    after = dedupe(more, id_column="id", previous=result.path, append=True)
    assert after.records[["entity_id", "entity_size"]].to_numpy().tolist() == [[office, 2]]
    assert result.forget("成都市武侯区望月花园").rows == 4 and result.run["all_rows"] == 34


def test_a_link_opens_and_keeps_its_columns(stored):
    before = LinkResult(stored / "link")
    table = before.links[["id", "address"]]
    after = link(table, table, id_column="id")
    assert after.links.reference_id[0] == before.links.reference_id[0] == 1
    assert columns(before.path / "links") <= columns(after.path / "links") and keys(before.run) <= keys(after.run)


@pytest.mark.parametrize("kind", ["trained", "exported"])
def test_a_model_scores_as_it_did(stored, kind):
    pairs = pd.read_csv(stored / "scores.csv")
    scores = [compare(a, b, model=stored / kind).score for a, b in zip(pairs.a, pairs.b, strict=True)]
    assert scores == pytest.approx(pairs[kind].tolist(), abs=2e-4)


@torch.no_grad()
def test_a_model_can_be_trained_on_from(stored):
    model, pairs = Model.load(stored / "trained"), pd.read_csv(stored / "scores.csv")
    encoded = Encoded(model.screened(pairs.a, pairs.b, "door"), model.lexicon)
    network = load_network(model)
    feeds = [encoded.feed(np.array([row])) for row in pairs.index]  # each with its own padding, as in a run
    scores = [network(*map(torch.from_numpy, feed.values())).softmax(-1)[0, 0].item() for feed in feeds]
    assert scores == pytest.approx(pairs.trained.tolist(), abs=2e-4)


@pytest.mark.parametrize("level", ["door", "building"])
@torch.no_grad()
def test_a_model_of_levels_scores_as_it_did_and_can_be_trained_on_from(root, level):
    folder, pairs = root / "tests/stored/3/trained", pd.read_csv(root / "tests/stored/3/scores.csv")
    scores = [compare(a, b, model=folder, level=level).score for a, b in zip(pairs.a, pairs.b, strict=True)]
    assert scores == pytest.approx(pairs[level].tolist(), abs=2e-4)

    model = Model.load(folder)
    screened = model.screened(pairs.a, pairs.b, level)
    feed = Marked(screened, model.lexicon).feed(np.arange(len(pairs)))
    in_torch = load_network(model)(*map(torch.from_numpy, feed.values())).softmax(-1)
    assert np.allclose(in_torch, Predictor(model)(screened), atol=1e-4)


@pytest.mark.parametrize("sample", ["1/result", "2/result", "2/appended", "3/updated"])
def test_a_result_of_any_format_grows_and_keeps_its_ids(root, tmp_path, sample):
    before = Result(shutil.copytree(root / "tests/stored" / sample, tmp_path / "before"))
    assert len(before.deduplicated()) == len(before.entities)
    assert set(before.assignments.entity_id) == set(before.entities.entity_id)
    first = before.assignments.id.tolist()[0]
    address = before.members(before.assignments.entity_id[0]).address.iloc[0]
    assert before.lookup(address).entity_id[0] == before.assignments.entity_id[0]

    rows = pd.DataFrame({"id": [900, first], "address": [address, None], "gone": [False, True]})
    after = dedupe(rows, id_column="id", previous=before.path, upsert=True, deleted_column="gone")
    expected = dict(before.assignments.to_numpy()[1:]) | {900: before.assignments.entity_id[0]}
    assert dict(after.assignments.to_numpy()) == expected
    assert before.forget(ids=first).rows == 1 and first not in set(before.assignments.id)
