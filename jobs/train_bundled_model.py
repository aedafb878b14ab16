"""Train the bundled scorer. Needs a git clone, the train and dev extras, and the data sets that the model card names.

    python jobs/train_bundled_model.py --data DIR --tagger tagger.onnx --work DIR [--output DIR]

The cross-encoder is that of the first release, whose job trained it. Boosted trees learn from the labelled pairs and
label many more, and the head then learns from all. Pairs are kept in --work for the next try; empty it after changing
the parser or the evidence.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import torch
from earlier_code import FIRST_RELEASE, package_at
from training_pairs import Sources

from address_align.inputs.labels import allowed_relations
from address_align.matching.evidence import evidence_names
from address_align.matching.model import BUNDLED, Model, read_manifest
from address_align.matching.rules import Rule
from address_align.parsing.parser import Parser
from address_align.training.fitting import Examples, pair_loss
from address_align.training.network import TALLY_COUNT, CrossEncoder, EvidenceHead, tallies, telling_characters
from address_align.training.storage import load_network, save_network

# How often a pair of each source is drawn in an epoch.
CHANCES = {
    "ccks": 3, "ccks_more": 2, "ccks_unlabelled": 2.5, "shenzhen": 1, "doors": 4, "doors_unlabelled": 1.5,
    "companies": 0.3, "generated": 0.7, "estates": 0.25,
}  # fmt: skip
EPOCHS = 16
BATCH = 512
MOST_TELLING = 40  # characters of a pair that are kept
TREE_CHARACTERS = 1200
# A CCKS query comes with five candidates, so `same` is rarer there than among a table's candidates.
CCKS_SAME_ODDS = 1.7
# Half of the labelled doors are twins, which is more than among a table's candidates.
DOORS_SAME_ODDS = 0.27
TREES = {"learning_rate": 0.04, "feature_fraction": 0.2, "max_bin": 63, "verbose": -1, "deterministic": True}


@dataclass(frozen=True)
class Seen:
    """Pairs as the head sees them."""

    evidence: np.ndarray
    counts: np.ndarray
    telling: np.ndarray
    logits: np.ndarray  # the encoder's
    targets: np.ndarray
    rules: np.ndarray

    @property
    def features(self) -> np.ndarray:
        return np.hstack([self.evidence, self.counts], dtype=np.float32)

    @property
    def encoder_says(self) -> np.ndarray:
        return torch.from_numpy(self.logits).softmax(-1).numpy()

    def only(self, rows: np.ndarray) -> "Seen":
        return Seen(*(column[rows] for column in vars(self).values()))


def together(*sets: Seen) -> Seen:
    return Seen(*map(np.concatenate, zip(*(vars(each).values() for each in sets), strict=True)))


def first_model(tagger: bytes, folder: Path) -> Model:
    return Model(folder, read_manifest(folder), b"", (folder / "bigrams.zlib").read_bytes(), tagger)


@torch.no_grad()
def seen_by(encoder: CrossEncoder, examples: Examples, rules: np.ndarray) -> Seen:
    counts = np.zeros((len(rules), TALLY_COUNT), np.float16)
    telling = np.zeros((len(rules), MOST_TELLING), np.int16)
    logits = np.zeros((len(rules), 3), np.float32)
    for rows in examples.in_order(128):
        tokens, agreement, _ = examples.inputs(rows)
        own = tallies(tokens)
        counts[rows], logits[rows] = own.numpy(), encoder(tokens, agreement, own).numpy()
        found = telling_characters(tokens).sort(descending=True).values[:, :MOST_TELLING]
        telling[rows, : found.shape[1]] = found.numpy()
    return Seen(examples.encoded.evidence, counts, telling, logits, examples.targets, rules)


def kept(path: Path, make: Callable[[], Seen]) -> Seen:
    if not path.exists():
        with path.with_suffix(".part").open("wb") as file:
            np.savez(file, **vars(make()))
        path.with_suffix(".part").rename(path)
    return Seen(**np.load(path))


def with_odds(probabilities: np.ndarray, same_odds: float) -> np.ndarray:
    shifted = probabilities * [same_odds, 1, 1]
    return (shifted / shifted.sum(1, keepdims=True)).astype(np.float32)


def ccks_teacher(sets: dict[str, Seen]) -> Callable[[Seen], np.ndarray]:
    """Trees and the encoder vote. The encoder was trained on these labels, so the trees are not shown its view."""
    labelled = together(sets["ccks"], sets["ccks_more"])
    commonest = np.argsort(-np.bincount(labelled.telling.ravel()), kind="stable")[1 : TREE_CHARACTERS + 1]
    column = np.full(np.iinfo(np.int16).max, TREE_CHARACTERS)  # The last column takes all others.
    column[commonest] = np.arange(len(commonest))

    def features(pairs: Seen) -> np.ndarray:
        has = np.zeros((len(pairs.rules), TREE_CHARACTERS + 1), np.float32)
        np.put_along_axis(has, column[pairs.telling], 1, axis=1)
        return np.hstack([pairs.features, has])

    options = TREES | {"objective": "multiclass", "num_class": 3, "num_leaves": 40, "min_data_in_leaf": 20}
    trees = lightgbm.train(options, lightgbm.Dataset(features(labelled), labelled.targets.argmax(1)), 600)

    def vote(pairs: Seen) -> np.ndarray:
        by_trees = with_odds(np.asarray(trees.predict(features(pairs))), CCKS_SAME_ODDS)
        return 0.65 * by_trees + 0.35 * pairs.encoder_says

    return vote


def doors_teacher(sets: dict[str, Seen]) -> Callable[[Seen], np.ndarray]:
    """Trees say how likely `same` is. Between the other two relations, the student is left to its own belief."""
    doors, generated = (sets[name].only(sets[name].rules == Rule.MODEL) for name in ("doors", "generated"))
    labelled = together(doors, generated.only(np.arange(0, len(generated.rules), 4)))
    weights = np.where(np.arange(len(labelled.rules)) < len(doors.rules), 1, 0.05)

    def features(pairs: Seen) -> np.ndarray:
        return np.hstack([pairs.features, pairs.encoder_says])

    options = TREES | {"objective": "binary", "num_leaves": 32, "min_data_in_leaf": 15}
    trees = lightgbm.train(
        options, lightgbm.Dataset(features(labelled), labelled.targets[:, 0].copy(), weight=weights), 500
    )

    def vote(pairs: Seen) -> np.ndarray:
        same = np.asarray(trees.predict(features(pairs)))[:, None]
        others = torch.from_numpy(pairs.logits[:, 1:]).softmax(-1).numpy()
        return with_odds(np.hstack([same, (1 - same) * others]), DOORS_SAME_ODDS)

    return vote


def taught(sets: dict[str, Seen]) -> dict[str, Seen]:
    """The sets, with the teachers' votes as targets where there are no labels, or noisy ones."""
    ccks, doors = ccks_teacher(sets), doors_teacher(sets)
    targets = {name: 0.3 * sets[name].targets + 0.7 * ccks(sets[name]) for name in ("ccks", "ccks_more")}
    targets["ccks_unlabelled"] = ccks(sets["ccks_unlabelled"])
    targets |= {name: doors(sets[name]) for name in ("doors_unlabelled", "companies")}
    return {name: replace(pairs, targets=targets.get(name, pairs.targets)) for name, pairs in sets.items()}


def fit_head(sets: dict[str, Seen], characters: int) -> EvidenceHead:
    torch.manual_seed(0)
    rng, pairs = np.random.default_rng(0), together(*sets.values())
    chances = np.concatenate([np.full(len(sets[name].rules), CHANCES[name]) for name in sets])
    draws = [np.floor(chances + rng.random(len(chances))).astype(int) for _ in range(EPOCHS)]
    order = np.concatenate([rng.permutation(np.repeat(np.arange(len(chances)), each)) for each in draws])
    batches = np.array_split(order, len(order) // BATCH)
    head = EvidenceHead(pairs.evidence.shape[1], characters)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, len(batches), pct_start=0.1)
    for rows in batches:
        evidence, counts, telling, logits, targets, _ = map(torch.from_numpy, vars(pairs.only(rows)).values())
        optimiser.zero_grad()
        (pair_loss(head(evidence, counts.float(), telling.int(), logits), targets) / BATCH).backward()
        optimiser.step()
        schedule.step()
    return head.eval()


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("--data", type=Path, required=True)
    options.add_argument("--tagger", type=Path, required=True)
    options.add_argument("--work", type=Path, required=True)
    options.add_argument("--output", type=Path, default=BUNDLED)
    args = options.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    parser = Parser(args.tagger.read_bytes())
    with package_at(FIRST_RELEASE) as package:
        first = first_model(parser.tagger, package / "address_align/scoring/bundled")
        network = load_network(first)
    sources = Sources(args.data, parser)

    def read(name: str) -> Seen:
        pairs = getattr(sources, name)()
        examples = Examples.of(pairs, first.lexicon, allowed_relations(pairs["label"].to_pandas()))
        print(f"{name}: {len(pairs):,} pairs", flush=True)
        return seen_by(network.encoder, examples, pairs["rule"].to_numpy())

    sets = {name: kept(args.work / f"{name}.npz", partial(read, name)) for name in CHANCES}
    network.head = fit_head(taught(sets), network.encoder.characters.num_embeddings)
    args.output.mkdir(parents=True, exist_ok=True)
    save_network(network, first.lexicon, evidence_names(parser), parser.tagger, args.output)


if __name__ == "__main__":
    main()
