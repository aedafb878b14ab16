"""Writing a model folder. The cross-encoder's holds ONNX to score with, and weights to train on from."""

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
from address_align.matching.encoding import CHANNELS
from address_align.matching.evidence import ENCODER_PARTS
from address_align.matching.lexicon import Lexicon
from address_align.matching.model import GRAPHS, WEIGHTS, Manifest, Model, write_lexicon
from address_align.store.workspace import workspace
from address_align.training.graphs import export_graph
from address_align.training.network import CrossEncoder, PairNetwork


class _Probabilities(nn.Module):
    def __init__(self, network: PairNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, tokens: torch.Tensor, agreement: torch.Tensor, evidence: torch.Tensor) -> torch.Tensor:
        return self.network(tokens, agreement, evidence).float().softmax(-1)


def _write_graph(network: PairNetwork, evidence: int, path: Path) -> None:
    inputs = {
        "tokens": torch.ones(2, 8, 1 + len(CHANNELS)).int(),
        "agreement": torch.zeros(2, len(ENCODER_PARTS)).int(),
        "evidence": torch.zeros(2, max(evidence, 1)).int(),
    }
    pairs, length = torch.export.Dim("pairs"), torch.export.Dim("length")
    shapes = ({0: pairs, 1: length}, {0: pairs}, {0: pairs})
    onnx.save(export_graph(_Probabilities(network).eval(), inputs, ["probabilities"], shapes), path)


def save_network(
    network: PairNetwork, lexicon: Lexicon, evidence: tuple[str, ...], tagger: bytes, folder: Path
) -> None:
    _write_graph(network, len(evidence), folder / GRAPHS["fp32"])
    _write_graph(deepcopy(network).half(), len(evidence), folder / GRAPHS["fp16"])
    (folder / WEIGHTS).write_bytes(safetensors.torch.save(network.state_dict()))
    write_lexicon(folder, lexicon)
    width, layers = network.encoder.characters.embedding_dim, len(network.encoder.layers)
    manifest = Manifest(kind="characters", characters=lexicon.characters, width=width, layers=layers, evidence=evidence)
    manifest.write(folder, tagger)


def load_network(model: Model) -> PairNetwork:
    weights, manifest = safetensors.torch.load(model.trainable_weights()), model.manifest
    encoder = CrossEncoder(len(manifest.characters) + 2, manifest.width, manifest.layers)
    network = PairNetwork(encoder, len(manifest.evidence))
    (encoder if manifest.format_version == 1 else network).load_state_dict(weights)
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
