"""Writing a model folder. The cross-encoder's holds ONNX to score with, and weights to train on from."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path

import safetensors.torch
import torch
from torch import nn

from address_align.address.traits import Agreement
from address_align.errors import InputError
from address_align.scoring.encoding import CHANNELS
from address_align.scoring.lexicon import Lexicon
from address_align.scoring.model import GRAPHS, WEIGHTS, Manifest, Model, write_lexicon
from address_align.tables.location import Location
from address_align.tables.workspace import workspace
from address_align.training.network import CrossEncoder


class _Probabilities(nn.Module):
    def __init__(self, network: CrossEncoder) -> None:
        super().__init__()
        self.network = network

    def forward(self, tokens: torch.Tensor, agreement: torch.Tensor) -> torch.Tensor:
        return self.network(tokens, agreement).float().softmax(-1)


def _write_graph(network: CrossEncoder, path: Path) -> None:
    tokens, agreement = torch.ones(2, 8, 1 + len(CHANNELS)).int(), torch.zeros(2, len(Agreement._fields)).int()
    pairs, length = torch.export.Dim("pairs"), torch.export.Dim("length")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Probabilities(network).eval(),
            (tokens, agreement),
            input_names=["tokens", "agreement"],
            output_names=["probabilities"],
            dynamic_shapes=({0: pairs, 1: length}, {0: pairs}),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # Stack traces, with the paths of the machine that trained it.
    program.save(path, external_data=False)


def save_network(network: CrossEncoder, lexicon: Lexicon, folder: Path) -> None:
    _write_graph(network, folder / GRAPHS["fp32"])
    _write_graph(deepcopy(network).half(), folder / GRAPHS["fp16"])
    (folder / WEIGHTS).write_bytes(safetensors.torch.save(network.state_dict()))
    write_lexicon(folder, lexicon)
    shape = {"width": network.characters.embedding_dim, "layers": len(network.layers)}
    Manifest.model_validate({"kind": "characters", "characters": lexicon.characters} | shape).write(folder)


def load_network(model: Model) -> CrossEncoder:
    weights = safetensors.torch.load(model.trainable_weights())
    network = CrossEncoder(len(model.manifest.characters) + 2, model.manifest.width, model.manifest.layers)
    network.load_state_dict(weights)
    return network.eval()


def model_output(location: str | None) -> Path:
    if location is None or "://" in location:
        raise InputError("A model needs a place. Pass --output with a new local folder.")
    output = Path(location).expanduser().resolve()
    if output.exists() and not (output.is_dir() and not any(output.iterdir())):
        raise InputError(f"{output} exists, and a model is never written over anything. Give --output a new folder.")
    with workspace(Location.of(output)):  # Better to learn now than after training that it cannot be written.
        return output


@contextmanager
def building_model(output: Path) -> Iterator[Path]:
    with workspace(Location.of(output)) as work:
        fresh = Path(work.new_folder("model").path)
        yield fresh
        fresh.replace(output)
