"""The whole of `align train`."""

import math
import random
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from address_align.arrays import digests
from address_align.commands.sources import open_source
from address_align.errors import InputError
from address_align.evaluation.measures import scorer_figures
from address_align.inputs.columns import AddressColumns
from address_align.inputs.labels import read_labelled_pairs
from address_align.matching.decision import Scorer
from address_align.matching.levels import FINEST, RELATIONS, SAME, allowed, as_finest, as_relations, relation_of_finest
from address_align.matching.model import Model
from address_align.matching.predictor import Predictor
from address_align.matching.session import Runtime
from address_align.parsing.normalise import fold
from address_align.parsing.parser import Parser
from address_align.parsing.schema import MatchLevel
from address_align.settings import Settings
from address_align.training.fitting import Examples, calibrate, fit
from address_align.training.latin_pairs import latin_pairs
from address_align.training.network import LevelNetwork
from address_align.training.own_tagger import tagger_for
from address_align.training.reader import Reader
from address_align.training.storage import building_model, load_network, model_output, save_network
from address_align.training.variations import varied_pairs
from address_align.training.written import thinned

FEWEST_PAIRS = 50
_FEWEST_TO_TELL = 100  # held-out pairs
FEWEST_ADDRESSES = 100
MOST_ADDRESSES = 100_000  # More are sampled.


@dataclass(frozen=True)
class Training:
    folder: Path
    held_out: int
    labels: str
    before: dict[str, float]
    after: dict[str, float]

    @property
    def warning(self) -> str | None:
        """Whether the held-out pairs fail to show that the new model is better."""
        if not self.before:
            return None
        before, after = self.before["F1"], self.after["F1"]
        noise = 2 * math.sqrt(before * (1 - before) / self.held_out)  # two standard errors, as for a share
        if after <= before:
            return "The new model is no better than the old on the held-out pairs. Keep the old, or label more pairs."
        if self.held_out < _FEWEST_TO_TELL or after - before < noise:
            return f"{self.held_out:,} held-out pairs are too few to tell whether that gain is real. Label more pairs."
        return None


def _device(wanted: str) -> str:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise InputError(
            "--device cuda was asked for, but PyTorch sees no GPU. Check nvidia-smi, or pass --device cpu."
        )
    return "cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu"


def _split(pairs: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Seven tenths to train, one to calibrate and two to test. Pairs with one first address stay together."""
    tenth = digests(map(fold, pairs.a)) % 10
    train, calibration, test = pairs[tenth < 7], pairs[tenth == 7], pairs[tenth > 7]
    held_out = set(map(frozenset, zip(test.a, test.b, strict=True)))  # The model reads (b, a) as (a, b).
    train = train[[frozenset(pair) not in held_out for pair in zip(train.a, train.b, strict=True)]]
    if len(pairs) < FEWEST_PAIRS or any((part.label == "same").nunique() < 2 for part in (train, test)):
        raise InputError(
            f"{len(pairs):,} pairs, {(pairs.label == 'same').sum():,} of them same, are too few to train on and hold "
            f"some out. Give at least {FEWEST_PAIRS}, with twenty or more of each kind."
        )
    return train, calibration, test


def _unlabelled(settings: Settings) -> list[str]:
    if settings.addresses is None:
        return []
    source = open_source(settings.addresses, settings)
    columns = AddressColumns.find(source.schema, source.rows, settings, added=[])
    texts = sorted(set(columns.addresses(source.read(columns.address)).to_pylist()))
    if len(texts) < FEWEST_ADDRESSES:
        raise InputError(f"{settings.addresses} has {len(texts)} distinct addresses. Give {FEWEST_ADDRESSES} or more.")
    return random.Random(0).sample(texts, min(len(texts), MOST_ADDRESSES))


def _generated(addresses: list[str], parser: Parser) -> pd.DataFrame:
    count = min(2 * len(addresses), 150_000)
    rows = [*varied_pairs(addresses, parser, count, seed=0), *latin_pairs(count // 30, seed=0)]
    return pd.DataFrame(rows, columns=["a", "b", "finest"])


def _predictor(teacher: Model, wanted: str) -> Predictor:
    try:
        return Predictor(teacher, Runtime(_device(wanted), threads=torch.get_num_threads()))
    except InputError as error:
        if wanted != "auto":
            raise
        print(f"The teacher runs on the CPU. {error}", file=sys.stderr)
        return Predictor(teacher, Runtime(threads=torch.get_num_threads()))


def _read(frame: pd.DataFrame, reader: Reader) -> Examples:
    return reader.examples(reader.screened(frame), frame.finest.tolist())


def _as_targets(answers: np.ndarray, reader: Reader, level: MatchLevel) -> np.ndarray:
    """A teacher's answers, in the terms of the model that learns from them."""
    if not reader.screen.reads_whole:
        return as_relations(answers, level)
    if answers.shape[1] == len(FINEST):
        return answers
    # A relation allows several levels. So one relation is drawn, by the teacher's odds, and serves as a label.
    drawn = (answers.cumsum(1) < np.random.default_rng(0).random((len(answers), 1))).sum(1)
    return relation_of_finest(level).T[np.minimum(drawn, len(RELATIONS) - 1)]


def _examples(
    labelled: pd.DataFrame, generated: pd.DataFrame, teacher: Model | None, reader: Reader, settings: Settings
) -> Examples:
    """Generated pairs keep what the model knew. A teacher labels thinned copies of the user's pairs, or else those."""
    asked = generated.head(0)
    if teacher:
        rng = random.Random(0)
        asked = pd.concat([labelled] * 2) if len(labelled) else generated
        asked = asked.assign(**{side: thinned(asked[side].tolist(), reader.parser, rng) for side in "ab"})
    examples = _read(pd.concat([labelled, generated, asked]), reader)
    first_asked = len(labelled) + len(generated)
    if teacher:
        answers = _predictor(teacher, settings.device)(teacher.screened(asked.a, asked.b, settings.level))
        examples.targets[first_asked:] = _as_targets(answers, reader, settings.level)
    if len(labelled):  # However many pairs were generated, the user's own count for more.
        examples.chances[len(labelled) : first_asked] = min(len(labelled) / max(len(generated), 1), 1)
    return examples


def _relations(frame: pd.DataFrame, level: MatchLevel) -> np.ndarray:
    """For each pair, a one at each relation that its label allows."""
    return (allowed(frame.finest, FINEST) @ relation_of_finest(level) > 0).astype(np.float32)


def _figures(model: Model, test: pd.DataFrame, settings: Settings) -> dict[str, float]:
    decided = Scorer(model, settings.level, settings.threshold)(model.screened(test.a, test.b, settings.level))
    return scorer_figures(_relations(test, settings.level), decided["score"].to_numpy(), decided["relation"].to_numpy())


def _reader(base: Model | None, addresses: list[str], level: MatchLevel) -> Reader:
    return Reader.of(base, addresses, level) if base else Reader.anew(Parser(tagger_for(addresses)), addresses, level)


def train(settings: Settings) -> Training:
    if settings.input is None and settings.addresses is None:
        raise InputError(
            "Nothing to learn from. Pass labelled pairs with --input, addresses with --addresses, or both."
        )
    if settings.from_scratch and settings.model is not None:
        raise InputError("--from-scratch starts from no model. Leave out --model.")
    output, device = model_output(settings.output), _device(settings.device)
    base = None if settings.from_scratch else Model.load(settings.model)
    network = load_network(base) if base else None
    teacher = None if settings.teacher is None else Model.load(settings.teacher, settings.weights)
    addresses = _unlabelled(settings)
    if settings.input is None:
        # Held-out pairs come from addresses that training never sees.
        held_out, addresses = addresses[: len(addresses) // 10], addresses[len(addresses) // 10 :]
        reader = _reader(base, addresses, settings.level)
        test = _generated(held_out, reader.parser)
        labelled = calibration = test.head(0)
    else:
        given = read_labelled_pairs(open_source(settings.input, settings), settings)
        finest = {label: as_finest(label, settings.level) for label in given.label.unique()}
        labelled, calibration, test = _split(given.assign(finest=given.label.map(finest)))
        addresses += dict.fromkeys([*labelled.a, *labelled.b][:MOST_ADDRESSES])
        reader = _reader(base, addresses, settings.level)
    generated = _generated(addresses, reader.parser)
    if not _relations(test, settings.level)[:, SAME].any():
        raise InputError(f"Too few rows of {settings.addresses} name a road or a place. Check --address-column.")

    torch.manual_seed(0)
    network = network or LevelNetwork(len(reader.lexicon.characters) + 2, len(reader.screen.evidence))
    network = network.to(device)
    examples = _examples(labelled, generated, teacher, reader, settings)
    print(
        f"Training on {device} with {len(labelled):,} labelled pairs, {len(examples.targets):,} in all.",
        file=sys.stderr,
    )
    if not base and len(labelled):
        fit(network, _read(generated, reader), epochs=1, rate=3e-3)
    fit(network, examples, settings.epochs, rate=7e-4 if base else 3e-3, hide=0.25 if len(labelled) else 0.1)
    if len(calibration) >= FEWEST_PAIRS:
        calibrate(network, _read(calibration, reader))
    before = _figures(base, test, settings) if base else {}
    with building_model(output) as fresh:
        save_network(network.cpu(), reader.lexicon, reader.screen.evidence, reader.parser.tagger, fresh)
    labels = "labelled" if settings.input else "generated"
    return Training(output, len(test), labels, before, _figures(Model.load(output), test, settings))
