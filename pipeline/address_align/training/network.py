"""The cross-encoder."""

import torch
from torch import nn
from torch.nn import functional

from address_align.address.traits import Agreement, State
from address_align.scoring.encoding import CHANNELS
from address_align.scoring.lexicon import GRADES

_HEADS = 4
_TALLIES = 6


def tallies(tokens: torch.Tensor) -> torch.Tensor:
    """For each side and kind of part, how much of it the other side has, as amounts and as shares.

    Attention could learn to count these, but not from so few labelled pairs.
    """
    _, kind, match, sound, with_last, with_next, _, side = tokens.unbind(-1)
    rarity = 1 - torch.maximum(with_last, with_next) / GRADES
    marks = [torch.ones_like(rarity), (match >= 1).float(), (match >= 2).float(), (match >= 4) * rarity]
    marks += [(sound >= 2) * rarity, (sound < 2) * rarity]
    # Padding has kind 0, so that slot is free to hold each side's totals.
    slots = torch.arange(CHANNELS["kind"], device=tokens.device)
    of_kind = (kind[..., None] == slots) | (slots == 0)
    groups = torch.cat([of_kind & (side == number)[..., None] for number in (1, 2)], -1).float()
    sums = groups.transpose(1, 2) @ torch.stack(marks, -1)
    return torch.cat([(1 + sums).log(), 2 * sums / (sums[..., :1] + 0.5)], -1).flatten(1)


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.before_attention, self.before_mixing = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query_key_value, self.attended = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mix = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))

    def forward(self, x: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        projected = self.query_key_value(self.before_attention(x))
        query, key, value = projected.unflatten(-1, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4).unbind(0)
        weights = (query @ key.transpose(-1, -2) * query.shape[-1] ** -0.5 + mask).softmax(-1)
        x = x + self.attended((weights @ value).transpose(1, 2).flatten(2))
        return x + self.mix(self.before_mixing(x))


class CrossEncoder(nn.Module):
    """Logits of same, related and different, from `Encoded.tokens` and the States of the pair's parts."""

    offsets: torch.Tensor
    state_offsets: torch.Tensor

    def __init__(self, characters: int, width: int = 64, layers: int = 2) -> None:
        super().__init__()
        sizes = torch.tensor([0, *CHANNELS.values()])
        self.register_buffer("offsets", sizes.cumsum(0)[:-1])
        self.register_buffer("state_offsets", torch.arange(len(Agreement._fields)) * len(State))
        self.characters = nn.Embedding(characters, width)
        self.channels = nn.Embedding(int(sizes.sum()), width)
        self.states = nn.Embedding(len(Agreement._fields) * len(State), width)
        for embedding in (self.characters, self.channels, self.states):
            nn.init.normal_(embedding.weight, std=0.2)
        self.tallies = nn.Linear(2 * CHANNELS["kind"] * 2 * _TALLIES, width)
        self.neighbours = nn.Linear(3 * width, width)
        self.layers = nn.ModuleList(_Layer(width) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Sequential(nn.Dropout(0.1), nn.Linear(4 * width, 2 * width), nn.ReLU())
        self.last = nn.Linear(2 * width, 3)

    def forward(self, tokens: torch.Tensor, agreement: torch.Tensor) -> torch.Tensor:
        side = tokens[..., -1:]
        x = self.characters(tokens[..., 0])
        first, second = (side == 1).to(x.dtype), (side == 2).to(x.dtype)
        present = first + second
        for channel in range(len(CHANNELS)):
            x = x + self.channels(tokens[..., channel + 1] + self.offsets[channel])
        x = x * present
        padded = functional.pad(x, (0, 0, 1, 1))
        states = self.states(agreement + self.state_offsets).sum(1) + self.tallies(tallies(tokens).to(x.dtype))
        x = x + self.neighbours(torch.cat([padded[:, :-2], x, padded[:, 2:]], -1)).relu() + 0.3 * states[:, None]
        hidden = (present - 1) * 1e4
        for layer in self.layers:
            x = layer(x, hidden.transpose(1, 2)[:, None])
        x = self.norm(x)
        means = [(x * part).sum(1) / part.sum(1).clamp(min=1) for part in (first, second)]
        return self.last(self.head(torch.cat([*means, (x + hidden).amax(1).clamp(min=-10), states], -1)))
