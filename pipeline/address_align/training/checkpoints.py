"""Loading another's checkpoint strictly, and without running any code from it."""

import json
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import transformers
from safetensors import SafetensorError

from address_align.errors import InputError
from address_align.inputs.labels import NOT_SAME, label_of
from address_align.matching.levels import RELATIONS

_MGEO_ENCODER = "bert.text_encoder."
_BERT_KEYS = (
    "vocab_size", "hidden_size", "num_attention_heads", "intermediate_size", "hidden_act", "max_position_embeddings",
    "type_vocab_size", "layer_norm_eps", "pad_token_id",
)  # fmt: skip


@dataclass(frozen=True)
class Checkpoint:
    network: Any
    tokenizer: Any
    relations: list[str]  # of each output


def _json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def _in_order(section: dict[str, Any]) -> list[str]:
    if section.get("label2id"):
        return sorted(section["label2id"], key=lambda name: int(section["label2id"][name]))
    return [name for _, name in sorted(section.get("id2label", {}).items(), key=lambda item: int(item[0]))]


def _mgeo_labels(folder: Path) -> list[str]:
    """MGeo's recipe and its released weights order the labels differently, so look where ModelScope looks."""
    configuration = _json(folder / "configuration.json")
    return (
        configuration.get("dataset", {}).get("train", {}).get("labels")
        or _in_order({"label2id": _json(folder / "label_mapping.json")})
        or _in_order(configuration.get("model", {}))
        or _in_order(configuration.get("preprocessor", {}))
        or _in_order(_json(folder / "config.json"))
    )


def _refuse_missing(names: list[str]) -> None:
    if names:
        raise InputError(
            f"The checkpoint lacks {len(names)} weights, such as {sorted(names)[0]}, which would be left random. "
            "Export a model that was fine-tuned to classify pairs."
        )


def _load_mgeo(folder: Path, config: dict[str, Any]) -> tuple[Any, Any, list[str]]:
    """MGeo's text encoder is a stock BERT of `fusion_layer` layers; its other weights are for map input."""
    if (folder / "model.safetensors").exists():
        stored = safetensors.torch.load_file(folder / "model.safetensors")
    else:
        stored = torch.load(folder / "pytorch_model.bin", map_location="cpu", weights_only=True)
    weights = {name.replace(_MGEO_ENCODER, "bert."): value for name, value in stored.items()}
    _refuse_missing([name for name in ("classifier.bias",) if name not in weights])
    shape = {key: config[key] for key in _BERT_KEYS if key in config}
    shape |= {"num_hidden_layers": config["fusion_layer"], "num_labels": len(weights["classifier.bias"])}
    shape["attn_implementation"] = "eager"
    network = transformers.BertForSequenceClassification(transformers.BertConfig(**shape))
    _refuse_missing(network.load_state_dict(weights, strict=False).missing_keys)
    return network, transformers.BertTokenizer.from_pretrained(folder), _mgeo_labels(folder)


def _load_transformers(name: str) -> tuple[Any, Any, list[str]]:
    network, report = transformers.AutoModelForSequenceClassification.from_pretrained(
        name,
        trust_remote_code=False,
        weights_only=True,
        dtype=torch.float32,
        attn_implementation="eager",
        output_loading_info=True,
    )
    _refuse_missing(list(report["missing_keys"]))
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    return network, tokenizer, [network.config.id2label[i] for i in range(network.config.num_labels)]


def _relations(labels: list[str], outputs: int) -> list[str]:
    relations = ["different" if (found := label_of(label)) == NOT_SAME else str(found) for label in labels]
    if len(relations) != outputs or sorted(relations) not in (sorted(RELATIONS), ["different", "same"]):
        raise InputError(
            f"Cannot map the labels {labels} of a model with {outputs} outputs to relations. Name each output's in "
            "order, as in --label-order different,related,same."
        )
    return relations


def load_checkpoint(name: str, labels: list[str]) -> Checkpoint:
    """`name` is a folder or a name on the Hugging Face hub."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder = Path(name).expanduser()
    try:
        config = _json(folder / "config.json")
        if "fusion_layer" in config:
            network, tokenizer, own = _load_mgeo(folder, config)
        else:
            network, tokenizer, own = _load_transformers(str(folder) if folder.exists() else name)
    except pickle.UnpicklingError:
        raise InputError(f"The weights of {name} hold pickled code or are damaged. Save them as safetensors.") from None
    except (OSError, ValueError, RuntimeError, EOFError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot load the checkpoint {name} ({cause}). Give a whole folder, or a hub name.") from None
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"The checkpoint {name} has no tokenizer. Add its tokenizer.json or vocab.txt.")
    return Checkpoint(network.eval(), tokenizer, _relations(labels or own, network.config.num_labels))
