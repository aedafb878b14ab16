import json

import numpy as np
import pyarrow as pa
import pytest
import torch
import transformers

from address_align import InputError, compare, dedupe
from address_align.matching.model import Model
from address_align.matching.predictor import Predictor
from address_align.matching.session import Runtime
from address_align.settings import Settings
from address_align.training import exporting
from address_align.training.checkpoints import load_checkpoint
from address_align.training.exporting import export

pytestmark = pytest.mark.slow

A, B = "杭州市文三路9号", "杭州市文三路9号翠柏花园"
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *dict.fromkeys(B + "区栋室成都上海0123456789")]
LABELS = ["not_match", "exact_match", "partial_match"]


def small_bert(layers=2, **options):
    torch.manual_seed(0)
    shape = {"hidden_size": 64, "num_attention_heads": 2, "intermediate_size": 128, "initializer_range": 0.1}
    config = transformers.BertConfig(vocab_size=len(WORDS), num_hidden_layers=layers, **shape | options)
    return transformers.BertForSequenceClassification(config).eval()


def with_vocabulary(folder):
    folder.mkdir()
    (folder / "vocab.txt").write_text("\n".join(WORDS) + "\n", encoding="utf-8")
    return folder


@pytest.fixture
def mgeo(tmp_path):
    """MGeo's layout: a renamed encoder, more layers than it uses, map embeddings, and labels in a file of their own."""
    folder, network = with_vocabulary(tmp_path / "mgeo"), small_bert(layers=3, num_labels=3)
    weights = {name.replace("bert.", "bert.text_encoder."): value for name, value in network.state_dict().items()}
    torch.save(weights | {"bert.gis_encoder.weight": torch.ones(3)}, folder / "pytorch_model.bin")
    (folder / "config.json").write_text(json.dumps(network.config.to_dict() | {"fusion_layer": 2}))
    (folder / "configuration.json").write_text(json.dumps({"dataset": {"train": {"labels": LABELS}}}))
    (folder / "label_mapping.json").write_text(json.dumps({label: i for i, label in enumerate(LABELS[::-1])}))
    return folder


def test_an_mgeo_folder_scores_as_its_text_layers_do(mgeo, tmp_path, cases):
    folder, fusions, drifts = export(Settings(input=mgeo, output=tmp_path / "out"))
    network = small_bert(layers=3, num_labels=3)
    del network.bert.encoder.layer[2]
    ids = torch.tensor([[2, *map(WORDS.index, A), 3, *map(WORDS.index, B), 3]])
    types = (torch.arange(ids.shape[1]) > len(A) + 1).long()[None]
    expected = network(ids, token_type_ids=types).logits.softmax(-1)[0, LABELS.index("exact_match")].item()
    for weights, tolerance in (("fp32", 1e-4), ("fp16", 0.01), ("int8", 0.03)):
        assert compare(B, A, model=folder, weights=weights).score == pytest.approx(expected, abs=tolerance)
    assert set(drifts) == {"fp32", "fp16", "int8"} and fusions["SkipLayerNormalization"]
    pairs = Model.load().screened(cases.a, cases.b, "door")
    int8 = Model.load(folder, "int8")
    small, large = (Predictor(int8, Runtime(batch_size=size))(pairs) for size in (2, 64))
    assert np.allclose(small, large, atol=1e-6, rtol=0)
    assert dedupe(pa.table({"address": [A, B]}), model=folder, threshold=expected / 2).run["entities"] == 1


def test_labels_are_sought_in_modelscopes_order(mgeo):
    assert load_checkpoint(str(mgeo), []).relations == ["different", "same", "related"]
    (mgeo / "configuration.json").unlink()
    assert load_checkpoint(str(mgeo), []).relations == ["related", "same", "different"]


def test_a_transformers_folder_needs_labels_that_map(align, tmp_path):
    small_bert(num_labels=2).save_pretrained(with_vocabulary(tmp_path / "bert"))
    with pytest.raises(InputError, match="Cannot map the labels .*LABEL_0"):
        export(Settings(input=tmp_path / "bert", output=tmp_path / "out"))
    done = align("export", "--input", "bert", "--output", "out", "--label-order", "different,same")
    assert (done.returncode, done.stderr) == (0, "") and "of PyTorch" in done.stdout
    assert 0 < compare(A, B, model=tmp_path / "out").score < 1


def test_missing_weights_are_refused(mgeo, tmp_path):
    small_bert().bert.save_pretrained(with_vocabulary(tmp_path / "bare"))
    weights = torch.load(mgeo / "pytorch_model.bin")
    torch.save({name: value for name, value in weights.items() if ".layer.1." not in name}, mgeo / "pytorch_model.bin")
    for folder, example in ((tmp_path / "bare", "classifier"), (mgeo, "layer.1")):
        with pytest.raises(InputError, match=f"lacks .*{example}"):
            load_checkpoint(str(folder), [])


def test_pickled_code_is_not_run(mgeo, tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"classifier.bias": Payload()}, mgeo / "pytorch_model.bin")
    with pytest.raises(InputError, match="pickled code"):
        load_checkpoint(str(mgeo), [])
    assert not (tmp_path / "ran").exists()


def test_a_graph_that_drifts_is_refused(mgeo, tmp_path, monkeypatch):
    monkeypatch.setitem(exporting.TOLERANCES, "int8", 1e-7)
    with pytest.raises(InputError, match="int8 graph drifts"):
        export(Settings(input=mgeo, output=tmp_path / "out"))
    assert list(tmp_path.iterdir()) == [mgeo]
