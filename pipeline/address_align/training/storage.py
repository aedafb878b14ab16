"""Writing a model folder. A trained model's holds ONNX to score with, and weights to train on from."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path

import onnx
import safetensors.torch
import torch
from torch import nn

from address_align.errors import InputError
from address_align.location import Location
from address_align.matching import encoding, marking
from address_align.matching.evidence import ENCODER_PARTS
from address_align.matching.lexicon import Lexicon
from address_align.matching.model import GRAPHS, WEIGHTS, Manifest, Model, write_lexicon
from address_align.store.workspace import workspace
from address_align.training.earlier_network import CrossEncoder, EarlierNetwork
from address_align.training.fitting import PairNetwork
from address_align.training.graphs import export_graph
from address_align.training.network import LevelNetwork


class _Probabilities(nn.Module):
    def __init__(self, network: PairNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.network(*inputs).float().softmax(-1)


def _write_graph(network: PairNetwork, evidence: int, path: Path) -> None:
    is_earlier = isinstance(network, EarlierNetwork)
    channels = encoding.CHANNELS if is_earlier else marking.CHANNELS
    inputs = {"tokens": torch.ones(2, 8, 1 + len(channels)).int()}
    if is_earlier:
        inputs["agreement"] = torch.zeros(2, len(ENCODER_PARTS)).int()
    inputs["evidence"] = torch.zeros(2, max(evidence, 1)).int()
    pairs, length = torch.export.Dim("pairs"), torch.export.Dim("length")
    shapes = tuple({0: pairs, 1: length} if name == "tokens" else {0: pairs} for name in inputs)
    onnx.save(export_graph(_Probabilities(network).eval(), inputs, ["probabilities"], (shapes,)), path)


def save_network(
    network: PairNetwork, lexicon: Lexicon, evidence: tuple[str, ...], tagger: bytes, folder: Path
) -> None:
    _write_graph(network, len(evidence), folder / GRAPHS["fp32"])
    _write_graph(deepcopy(network).half(), len(evidence), folder / GRAPHS["fp16"])
    (folder / WEIGHTS).write_bytes(safetensors.torch.save(network.state_dict()))
    write_lexicon(folder, lexicon)
    reader = network.encoder if isinstance(network, EarlierNetwork) else network
    manifest = Manifest(
        kind="levels" if reader is network else "characters",
        characters=lexicon.characters,
        width=reader.characters.embedding_dim,
        layers=len(reader.layers),
        evidence=evidence,
    )
    manifest.write(folder, tagger)


def load_network(model: Model) -> PairNetwork:
    weights, manifest = safetensors.torch.load(model.trainable_weights()), model.manifest
    characters = len(manifest.characters) + 2
    if manifest.kind == "levels":
        network = LevelNetwork(characters, len(manifest.evidence), manifest.width, manifest.layers)
        network.load_state_dict(weights)
        return network.eval()
    earlier = EarlierNetwork(CrossEncoder(characters, manifest.width, manifest.layers), len(manifest.evidence))
    (earlier.encoder if manifest.format_version == 1 else earlier).load_state_dict(weights)
    return earlier.eval()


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
