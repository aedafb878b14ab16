"""Fitting the scorer's network to labelled pairs."""

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from tqdm import tqdm

from address_align.matching.encoding import Encoded
from address_align.matching.marking import Marked
from address_align.matching.tokens import UNKNOWN, batches_by_length
from address_align.training.earlier_network import EarlierNetwork
from address_align.training.network import LevelNetwork

PairNetwork = LevelNetwork | EarlierNetwork
_BATCH = 128
_COMMONEST = 200  # characters, such as 路, 楼 and 东. They say what a word is, and are rarely hidden.
_HIDDEN_OF_COMMONEST = 0.1
_LENGTH_SPREAD = 16  # Sources differ in their lengths, and a batch should mix them.


@dataclass
class Examples:
    """Screened pairs. A row of `targets` is a probability for each answer, or ones at those that a label allows."""

    encoded: Marked | Encoded
    targets: np.ndarray
    chances: np.ndarray  # of being drawn in an epoch; above 1, a pair is drawn more than once

    @classmethod
    def of(cls, encoded: Marked | Encoded, targets: np.ndarray) -> "Examples":
        return cls(encoded, targets.astype(np.float32), np.ones(len(targets)))

    def inputs(self, rows: np.ndarray, device: torch.device | str = "cpu") -> list[torch.Tensor]:
        """The tokens come first."""
        return [torch.from_numpy(array).to(device) for array in self.encoded.feed(rows).values()]

    def in_order(self, size: int) -> Iterator[np.ndarray]:
        return batches_by_length(self.encoded.lengths, np.arange(len(self.targets)), size)

    def epoch(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        draws = np.floor(self.chances + rng.random(len(self.chances))).astype(int)
        drawn = rng.permutation(np.repeat(np.arange(len(draws)), draws))
        batches = list(batches_by_length(self.encoded.lengths, drawn, _BATCH, _LENGTH_SPREAD))
        return (batches[i] for i in rng.permutation(len(batches)))


def pair_loss(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Where a label allows several answers, the model's own belief shares it between them."""
    either = targets.sum(-1, keepdim=True) > 1.5
    shared = torch.where(either, (logits.detach() + targets.log()).softmax(-1), targets)
    return cross_entropy(logits, shared, reduction="sum")


def fit(network: PairNetwork, examples: Examples, epochs: int, rate: float, seed: int = 0, hide: float = 0.1) -> None:
    """A share `hide` of the rarer characters is hidden, so that the model cannot learn names by heart."""
    rng, device = np.random.default_rng(seed), network.last.weight.device
    batches = [rows for _ in range(epochs) for rows in examples.epoch(rng)]
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / math.ceil(len(batches) / 20), 1 - step / len(batches))
    )
    network.train()
    for rows in tqdm(batches, "train", unit="batch", disable=not sys.stderr.isatty()):
        tokens, *others = examples.inputs(rows, device)
        shares = torch.where(tokens[..., 0] < _COMMONEST, _HIDDEN_OF_COMMONEST, hide)
        tokens[..., 0].masked_fill_(torch.rand_like(shares) < shares, UNKNOWN)
        loss = pair_loss(network(tokens, *others), torch.from_numpy(examples.targets[rows]).to(device)) / _BATCH
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    network.eval()


@torch.no_grad()
def predict(network: PairNetwork, examples: Examples) -> np.ndarray:
    probabilities = np.zeros_like(examples.targets)
    for rows in examples.in_order(256):
        probabilities[rows] = network(*examples.inputs(rows, network.last.weight.device)).softmax(-1).cpu().numpy()
    return probabilities


def calibrate(network: PairNetwork, examples: Examples) -> None:
    """Fit a temperature and an offset for each answer to pairs that were not trained on, into the last layer."""
    logits = torch.from_numpy(predict(network, examples)).clamp(min=1e-9).log()
    targets, shift = torch.from_numpy(examples.targets), torch.zeros(1 + logits.shape[1], requires_grad=True)
    optimiser = torch.optim.Adam([shift], 0.03)
    for _ in range(200):
        optimiser.zero_grad()
        # The penalty keeps a handful of pairs from moving the scores far.
        (pair_loss(logits * shift[0].exp() + shift[1:], targets) + 5 * shift.square().sum()).backward()
        optimiser.step()
    with torch.no_grad():
        last, found = network.last, shift.to(network.last.weight.device)
        last.weight *= found[0].exp()
        last.bias.copy_(last.bias * found[0].exp() + found[1:])
