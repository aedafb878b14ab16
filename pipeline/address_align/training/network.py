"""The scorer's network. It reads two marked texts and the evidence, and gives the logits of levels.FINEST."""

import torch
from torch import nn
from torch.nn import functional

from address_align.matching.evidence import FULL
from address_align.matching.levels import FINEST
from address_align.matching.marking import CHANNELS, KINDS

WIDTH = 64
LAYERS = 3
_TALLIES = 6
_POOLS = 6
_HEAD_WIDTH = 192


class LevelNetwork(nn.Module):
    """Convolutions read each character among its neighbours. A head then weighs their summaries with the evidence."""

    offsets: torch.Tensor

    def __init__(self, characters: int, evidence: int, width: int = WIDTH, layers: int = LAYERS) -> None:
        super().__init__()
        sizes = torch.tensor([0, *CHANNELS.values()])
        self.register_buffer("offsets", sizes.cumsum(0)[:-1])
        self.characters = nn.Embedding(characters, width)
        self.channels = nn.Embedding(int(sizes.sum()), width)
        nn.init.normal_(self.characters.weight, std=0.1)
        nn.init.normal_(self.channels.weight, std=0.1)
        self.layers = nn.ModuleList(nn.Linear(3 * width, width) for _ in range(layers))
        self.tallies = nn.Linear(width, _TALLIES)
        self.head = nn.Sequential(
            nn.Dropout(0.1),
            nn.Linear(_POOLS * width + 2 * KINDS * _TALLIES + evidence, _HEAD_WIDTH),
            nn.ReLU(),
            nn.Dropout(0.1),
            nn.Linear(_HEAD_WIDTH, _HEAD_WIDTH),
            nn.ReLU(),
        )
        self.last = nn.Linear(_HEAD_WIDTH, len(FINEST))

    def _read(self, tokens: torch.Tensor, present: torch.Tensor) -> torch.Tensor:
        """A vector for each token. Padding stays 0, so that its length cannot change a score."""
        x = self.characters(tokens[..., 0])
        for channel in range(len(CHANNELS)):
            x = x + self.channels(tokens[..., 1 + channel] + self.offsets[channel])
        x = x * present
        for layer in self.layers:
            padded = functional.pad(x, (0, 0, 1, 1))
            windows = torch.cat([padded[:, :-2], x, padded[:, 2:]], -1)
            x = x + layer(windows.flatten(0, 1)).relu().view_as(x) * present
        return x

    def forward(self, tokens: torch.Tensor, evidence: torch.Tensor) -> torch.Tensor:
        dtype = self.last.weight.dtype
        side_and_kind, gap = tokens[..., 1:2], tokens[..., 2:3]
        present = (side_and_kind > 0).to(dtype)
        x = self._read(tokens, present)

        in_gap = (gap > 0).to(dtype)
        aligned = present - in_gap
        second = (side_and_kind >= KINDS).to(dtype)
        groups = torch.cat([in_gap * (1 - second), in_gap * second, aligned * (1 - second), aligned * second], -1)
        sums = (groups / (groups.sum(1, keepdim=True) + 1).sqrt()).transpose(1, 2) @ x
        strongest = [(x * in_gap).amax(1), (x * aligned).amax(1)]
        # For each side and kind of part, how much it has of some things that the network chooses to count.
        of_kind = (side_and_kind == torch.arange(2 * KINDS, device=tokens.device)).to(dtype) * present
        tallies = (1 + of_kind.transpose(1, 2) @ self.tallies(x).sigmoid()).log()
        summary = torch.cat([sums.flatten(1) / 2, *strongest, tallies.flatten(1), evidence.to(dtype) / FULL], -1)
        return self.last(self.head(summary))
