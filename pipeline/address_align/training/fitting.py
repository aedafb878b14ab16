"""Fitting the cross-encoder to labelled pairs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch
from tqdm import tqdm

from address_align.scoring.encoding import UNKNOWN, Encoded
from address_align.scoring.lexicon import Lexicon
from address_align.scoring.screen import unpack_agreement
from address_align.training.network import CrossEncoder

_BATCH = 128


@dataclass
class Examples:
    """Screened pairs. A row of `targets` is a probability for each relation, or ones at the two that a label allows."""

    encoded: Encoded
    agreement: np.ndarray
    targets: np.ndarray
    chances: np.ndarray  # of being drawn in an epoch; above 1, a pair is drawn more than once

    @classmethod
    def of(cls, pairs: pa.Table, lexicon: Lexicon, targets: np.ndarray, chances: np.ndarray) -> "Examples":
        return cls(Encoded(pairs, lexicon), unpack_agreement(pairs), targets, chances)

    def inputs(self, rows: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        return torch.from_numpy(self.encoded.tokens(rows)).long(), torch.from_numpy(self.agreement[rows])

    def epoch(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        draws = np.floor(self.chances + rng.random(len(self.chances))).astype(int)
        batches = list(self.encoded.batches(rng.permutation(np.repeat(np.arange(len(draws)), draws)), _BATCH))
        return (batches[i] for i in rng.permutation(len(batches)))


def fit(
    network: CrossEncoder, examples: Examples, epochs: int, rate: float = 2e-3, seed: int = 0, hide: float = 0.25
) -> None:
    rng = np.random.default_rng(seed)
    batches = [rows for _ in range(epochs) for rows in examples.epoch(rng)]
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / math.ceil(len(batches) / 20), 1 - step / len(batches))
    )
    network.train()
    for rows in tqdm(batches, "train", unit="batch", mininterval=30):
        tokens, agreement = examples.inputs(rows)
        # Hidden characters make the model lean on the match flags, not on names that it has learnt by heart.
        tokens[..., 0].masked_fill_(torch.rand(tokens.shape[:2]) < hide, UNKNOWN)
        logits = network(tokens, agreement)
        # Where a label allows two relations, the model's own belief shares it between them.
        targets = torch.from_numpy(examples.targets[rows])
        either = targets.sum(-1, keepdim=True) > 1.5
        targets = torch.where(either, (logits.detach() + targets.log()).softmax(-1), targets)
        loss = torch.nn.functional.cross_entropy(logits, targets, reduction="sum") / _BATCH
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    network.eval()


@torch.no_grad()
def predict(network: CrossEncoder, examples: Examples) -> np.ndarray:
    probabilities = np.zeros((len(examples.agreement), 3), np.float32)
    for rows in examples.encoded.batches(np.arange(len(probabilities)), 256):
        probabilities[rows] = network(*examples.inputs(rows)).softmax(-1).numpy()
    return probabilities
