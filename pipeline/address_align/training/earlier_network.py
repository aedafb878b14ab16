"""The network of a `characters` model. It is here so that `align train` can go on from a folder of format 1 or 2."""

import torch
from torch import nn
from torch.nn import functional

from address_align.matching.encoding import CHANNELS
from address_align.matching.evidence import ENCODER_PARTS, FULL
from address_align.matching.lexicon import GRADES
from address_align.matching.pairs import State

_HEADS = 4
_TALLIES = 6
TALLY_COUNT = 2 * CHANNELS["kind"] * 2 * _TALLIES
_HEAD_WIDTH = 192
_CHARACTER_WIDTH = 12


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
        """`x` has a row for each token of each pair, so that ONNX Runtime fuses a product with its bias."""
        normed, width, fused = self.before_attention(x), x.shape[1], self.query_key_value
        heads = (mask.shape[0], mask.shape[-1], _HEADS, width // _HEADS)
        query, key, value = (
            functional.linear(normed, fused.weight[own], fused.bias[own]).view(heads)
            for own in (slice(start, start + width) for start in range(0, 3 * width, width))
        )
        weights = (query.transpose(1, 2) @ key.permute(0, 2, 3, 1) * heads[-1] ** -0.5 + mask).softmax(-1)
        x = x + self.attended((weights @ value.transpose(1, 2)).transpose(1, 2).reshape(-1, width))
        return x + self.mix(self.before_mixing(x))


class CrossEncoder(nn.Module):
    """Logits of same, related and different, from `Encoded.tokens`, the States of the parts and the tallies."""

    offsets: torch.Tensor
    state_offsets: torch.Tensor

    def __init__(self, characters: int, width: int = 64, layers: int = 2) -> None:
        super().__init__()
        sizes = torch.tensor([0, *CHANNELS.values()])
        self.register_buffer("offsets", sizes.cumsum(0)[:-1])
        self.register_buffer("state_offsets", torch.arange(len(ENCODER_PARTS)) * len(State))
        self.characters = nn.Embedding(characters, width)
        self.channels = nn.Embedding(int(sizes.sum()), width)
        self.states = nn.Embedding(len(ENCODER_PARTS) * len(State), width)
        for embedding in (self.characters, self.channels, self.states):
            nn.init.normal_(embedding.weight, std=0.2)
        self.tallies = nn.Linear(TALLY_COUNT, width)
        self.neighbours = nn.Linear(3 * width, width)
        self.layers = nn.ModuleList(_Layer(width) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Sequential(nn.Dropout(0.1), nn.Linear(4 * width, 2 * width), nn.ReLU())
        self.last = nn.Linear(2 * width, 3)

    def forward(self, tokens: torch.Tensor, agreement: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
        x = self.characters(tokens[..., 0]) + self.channels(tokens[..., 1:] + self.offsets).sum(2)
        sides = (tokens[..., -1:] == torch.arange(1, 3, device=tokens.device)).to(x.dtype)
        present = sides.sum(-1, keepdim=True)
        x = x * present
        padded = functional.pad(x, (0, 0, 1, 1))
        states = self.states(agreement + self.state_offsets).sum(1) + self.tallies(counts)
        windows = torch.cat([padded[:, :-2], x, padded[:, 2:]], -1).flatten(0, 1)
        rows = (x + self.neighbours(windows).relu().view_as(x) + 0.3 * states[:, None]).flatten(0, 1)
        hidden = (present - 1) * 1e4
        for layer in self.layers:
            rows = layer(rows, hidden.transpose(1, 2)[:, None])
        x = self.norm(rows).view_as(x)
        means = ((sides / sides.sum(1, keepdim=True).clamp(min=1)).transpose(1, 2) @ x).flatten(1)
        return self.last(self.head(torch.cat([means, (x + hidden).amax(1).clamp(min=-10), states], -1)))


def telling_characters(tokens: torch.Tensor) -> torch.Tensor:
    """For each token, a number for its character if that is in no run that the other side has, or else 0.

    What one side adds (停车场, 小区) says much of how two places are related, and most of all at its end.
    """
    character, _, match, _, _, _, position, _ = tokens.unbind(-1)
    return (
        (2 * character + (position <= 2).to(character.dtype)) * (match < 2).to(character.dtype) * character.clamp(max=1)
    )


class EvidenceHead(nn.Module):
    """Logits of same, related and different, from the evidence and all that the encoder counted and concluded."""

    def __init__(self, evidence: int, characters: int) -> None:
        super().__init__()
        self.characters = nn.Embedding(2 * characters, _CHARACTER_WIDTH, padding_idx=0)
        nn.init.zeros_(self.characters.weight)
        self.layers = nn.Sequential(
            nn.Linear(evidence + TALLY_COUNT + _CHARACTER_WIDTH + 3, _HEAD_WIDTH),
            nn.ReLU(),
            nn.Dropout(0.1),
            nn.Linear(_HEAD_WIDTH, _HEAD_WIDTH),
            nn.ReLU(),
        )
        self.last = nn.Linear(_HEAD_WIDTH, 3)

    def forward(
        self, evidence: torch.Tensor, counts: torch.Tensor, telling: torch.Tensor, logits: torch.Tensor
    ) -> torch.Tensor:
        characters = self.characters(telling).sum(1)
        inputs = [evidence.to(counts.dtype) / FULL, counts / 2, characters, logits.log_softmax(-1) / 2]
        return self.last(self.layers(torch.cat(inputs, -1)))


class EarlierNetwork(nn.Module):
    """A network from a folder of format 1 reads no evidence, and has no head."""

    def __init__(self, encoder: CrossEncoder, evidence: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = EvidenceHead(evidence, encoder.characters.num_embeddings) if evidence else None

    @property
    def last(self) -> nn.Linear:
        return (self.head or self.encoder).last

    def forward(self, tokens: torch.Tensor, agreement: torch.Tensor, evidence: torch.Tensor) -> torch.Tensor:
        counts = tallies(tokens).to(self.last.weight.dtype)
        logits = self.encoder(tokens, agreement, counts)
        return logits if self.head is None else self.head(evidence, counts, telling_characters(tokens), logits)
