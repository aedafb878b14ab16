"""The tagger's network, and fitting it to rows of spans."""

import sys
from collections.abc import Sequence

import numpy as np
import onnx
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from tqdm import tqdm

from address_align.arrays import spans
from address_align.parsing.characters import Characters
from address_align.parsing.gazetteer import MARKS
from address_align.parsing.kinds import Kind
from address_align.parsing.tagger import BIGRAMS, DILATIONS, features, network_inputs
from address_align.training.graphs import export_graph
from address_align.training.tagged_rows import Row

LABELS: list[Kind] = [kind for kind in Kind if kind not in (Kind.LANDMARK, Kind.REMAINDER)]
_WIDTH = 48
_BIGRAM_WIDTH = 16
_ROWS_A_BATCH = 128
_UNKNOWN = 1  # the code point and the bigram that a hidden character is given
_HIDDEN_SHARE = 0.06
_HIDDEN_BIGRAMS = 0.35


class TaggerNetwork(nn.Module):
    """Dilated convolutions. They gather their windows by index, so addresses are packed with no padding."""

    vocabulary: torch.Tensor

    def __init__(self, points: np.ndarray) -> None:
        """`points` are the characters that get an embedding of their own."""
        super().__init__()
        vocabulary = torch.ones(0x10000, dtype=torch.int32)
        vocabulary[0] = 0
        vocabulary[points] = torch.arange(2, len(points) + 2, dtype=torch.int32)
        self.register_buffer("vocabulary", vocabulary)
        self.characters = nn.Embedding(len(points) + 2, _WIDTH)
        self.bigrams = nn.Embedding(BIGRAMS, _BIGRAM_WIDTH)
        self.marks = nn.Embedding(MARKS, _WIDTH)
        nn.init.normal_(self.characters.weight, std=0.1)
        nn.init.normal_(self.marks.weight, std=0.1)
        nn.init.zeros_(self.bigrams.weight)
        self.widen = nn.Linear(_BIGRAM_WIDTH, _WIDTH)
        self.layers = nn.ModuleList(nn.Linear(3 * _WIDTH, _WIDTH) for _ in DILATIONS)
        self.last = nn.Linear(_WIDTH, 1 + len(LABELS))

    def forward(self, features: torch.Tensor, windows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """For each character, the logit that a span starts at it, and the logits of its kind."""
        x = self.characters(self.vocabulary.index_select(0, features[:, 0]))
        x = x + self.widen(self.bigrams(features[:, 1])) + self.marks(features[:, 2])
        for number, layer in enumerate(self.layers):
            x = x + layer(x.index_select(0, windows[number].flatten()).view(-1, 3 * _WIDTH)).relu()
        scores = self.last(x)[1:]
        return scores[:, 0], scores[:, 1:]


class _Examples:
    def __init__(self, rows: Sequence[Row]) -> None:
        self.characters = Characters(["".join(text for _, text in row) for row in rows])
        self.features = features(self.characters)
        sizes = np.array([len(text) for row in rows for _, text in row])
        self.labels = np.repeat([LABELS.index(kind) for row in rows for kind, _ in row], sizes)
        self.starts = np.zeros(len(self.labels), np.float32)
        self.starts[sizes.cumsum() - sizes] = 1

    def loss(self, network: TaggerNetwork, rows: np.ndarray, rng: np.random.Generator) -> torch.Tensor:
        _, at = spans(self.characters.firsts[rows], self.characters.lengths[rows])
        own = self.features[at]
        # Hidden characters teach it to read a rare name by its surroundings.
        hidden = (rng.random(len(at)) < _HIDDEN_SHARE) & (own[:, 0] > 0x3400) & (own[:, 0] < 0xA000)
        own[hidden, 0] = _UNKNOWN
        own[hidden | np.roll(hidden, -1) | (rng.random(len(at)) < _HIDDEN_BIGRAMS), 1] = _UNKNOWN
        inputs = network_inputs(own, self.characters.before[at], self.characters.after[at])
        starts, kinds = network(*map(torch.from_numpy, inputs.values()))
        start_loss = binary_cross_entropy_with_logits(starts, torch.from_numpy(self.starts[at]))
        return 2 * start_loss + cross_entropy(kinds, torch.from_numpy(self.labels[at]))


def train_tagger(rows: Sequence[Row], epochs: int, seed: int = 0) -> bytes:
    """An ONNX graph. A row that is given several times counts as often."""
    torch.manual_seed(seed)
    rng, examples = np.random.default_rng(seed), _Examples(rows)
    counts = np.bincount(examples.features[:, 0])
    network = TaggerNetwork(np.flatnonzero(counts >= 5))
    order = np.concatenate([rng.permutation(len(rows)) for _ in range(epochs)])
    batches = np.array_split(order, len(order) // _ROWS_A_BATCH + 1)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 8e-3, len(batches), pct_start=0.1, anneal_strategy="linear"
    )
    for batch in tqdm(batches, "tagger", unit="batch", disable=not sys.stderr.isatty()):
        optimiser.zero_grad()
        examples.loss(network, batch, rng).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return _as_onnx(network.eval())


def _as_onnx(network: TaggerNetwork) -> bytes:
    position = np.arange(8, dtype=np.int32)
    example = network_inputs(np.ones((8, 3), np.int32), position, position[::-1])
    inputs = {name: torch.from_numpy(array) for name, array in example.items()}
    rows = torch.export.Dim("rows", min=2)
    model = export_graph(network, inputs, ["starts", "kinds"], ({0: rows}, {1: rows}))
    onnx.helper.set_model_props(model, {"labels": " ".join(kind.name for kind in LABELS)})
    return model.SerializeToString()
