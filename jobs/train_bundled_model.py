"""Train the bundled model. Needs the train and dev extras, and the data sets that the model card names.

    python jobs/train_bundled_model.py --data DIR --work DIR [--output DIR]

An ensemble learns from the labelled CCKS pairs and labels many more; one small network then learns from those and from
the weak and generated pairs. Pairs and votes are kept in --work for the next try; empty it after changing the parser.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import torch
import training_pairs
from huggingface_hub import hf_hub_download
from safetensors import safe_open

from address_align.scoring.lexicon import Lexicon
from address_align.scoring.model import BUNDLED, RELATIONS
from address_align.tables.labels import allowed_relations
from address_align.training.fitting import Examples, fit, predict
from address_align.training.network import CrossEncoder, tallies
from address_align.training.storage import save_network

BERT = "google-bert/bert-base-chinese"
TEACHER_NETWORKS = 2
# A CCKS query comes with five candidates, so `same` is rarer there than among a table's candidates.
SAME_ODDS = 1.7
SOURCES: dict[str, Callable[[Path], pa.Table]] = {
    "ccks": training_pairs.ccks,
    "unlabelled": training_pairs.ccks_unlabelled,
    "shenzhen": training_pairs.shenzhen,
    "estates": training_pairs.estates,
    "generated": partial(training_pairs.generated, count=150_000),
}


class Phase(NamedTuple):
    epochs: int
    rate: float
    hide: float
    trees: float  # their share of the teacher's vote
    chances: tuple[float, ...]  # how often a pair of each source is drawn in an epoch


# The later phases hide more characters, which undoes what the first learnt by heart.
PHASES = (
    Phase(4, 3e-3, 0.05, 0.4, (1.5, 1, 0.5, 0.22, 0.4)),
    Phase(1, 1e-3, 0.3, 0.4, (1, 1, 0.2, 0.06, 0.12)),
    Phase(1, 1.5e-3, 0.4, 0.6, (1, 1, 0.2, 0.22, 0.15)),
)


def kept(path: Path, make: Callable[[], pa.Table]) -> pa.Table:
    if not path.exists():
        pq.write_table(make(), path.with_suffix(".part"))
        path.with_suffix(".part").rename(path)
    return pq.read_table(path)


def lexicon_of(data: Path) -> Lexicon:
    companies = pd.read_parquet(data / "companies-dev.parquet").address.drop_duplicates()
    estates, ccks = (pd.read_parquet(data / f"{name}-train.parquet") for name in ("estates", "ccks"))
    samples = (
        companies.sample(300_000, random_state=0),
        (estates.address + " " + estates.name).sample(120_000, random_state=0),
    )
    return Lexicon.of(pa.array(pd.concat([*samples, ccks.a, ccks.b]).drop_duplicates().tolist()), characters=3000)


def new_network(lexicon: Lexicon, width: int, layers: int, seed: int) -> CrossEncoder:
    """Its characters start as the principal components of BERT's."""
    torch.manual_seed(seed)
    network = CrossEncoder(len(lexicon.characters) + 2, width, layers)
    words = Path(hf_hub_download(BERT, "vocab.txt")).read_text(encoding="utf-8").split("\n")
    index = {word: row for row, word in enumerate(words)}
    with safe_open(hf_hub_download(BERT, "model.safetensors"), "pt") as weights:
        embeddings = weights.get_tensor("bert.embeddings.word_embeddings.weight")
    known = {row + 2: index[c.lower()] for row, c in enumerate(lexicon.characters) if c.lower() in index}
    vectors = embeddings[list(known.values())]
    vectors -= vectors.mean(0)
    reduced = vectors @ torch.linalg.svd(vectors, full_matrices=False)[2][:width].T
    network.characters.weight.data[list(known)] = reduced / reduced.std() * 0.3
    return network


def examples(pairs: pa.Table, lexicon: Lexicon) -> Examples:
    return Examples.of(pairs, lexicon, allowed_relations(pairs["label"].to_pandas()))


def tree_features(pairs: Examples) -> np.ndarray:
    """The tallies, the parts' agreement, and the last characters of each side."""
    blocks, order = [], list(pairs.in_order(1024))
    for rows in order:
        tokens, agreement = pairs.inputs(rows)
        position, side = tokens[..., -2:-1], tokens[..., -1:]
        ends = [(tokens[..., :4] * (position == p) * (side == s)).sum(1) for s in (1, 2) for p in (1, 2, 3, 4, 6)]
        blocks.append(torch.cat([tallies(tokens), agreement, *ends], -1).numpy())
    return np.concatenate(blocks)[np.argsort(np.concatenate(order))]


def teach(member: int, sources: dict[str, pa.Table], asked: pa.Table, lexicon: Lexicon) -> pa.Table:
    """Member 0 is boosted trees. The others are networks, each first trained on its own share of generated pairs."""
    known, unknown = examples(sources["ccks"], lexicon), examples(asked, lexicon)
    if member:
        network = new_network(lexicon, 64, 1, member)
        share = np.arange(member - 1, len(sources["generated"]), 2)
        fit(network, examples(sources["generated"].take(share), lexicon), epochs=1, rate=3e-3, seed=member)
        fit(network, known, epochs=4, rate=3e-3, seed=member, hide=0.4)
        probabilities = predict(network, unknown)
    else:
        options = {"objective": "multiclass", "num_class": 3, "learning_rate": 0.05, "num_leaves": 40, "verbose": -1}
        options |= {"feature_fraction": 0.3, "min_data_in_leaf": 30}
        trees = lightgbm.train(options, lightgbm.Dataset(tree_features(known), known.targets.argmax(1)), 400)
        probabilities = np.asarray(trees.predict(tree_features(unknown)), np.float32)
    return pa.table(list(probabilities.T), RELATIONS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--output", type=Path, default=BUNDLED)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    lexicon = lexicon_of(args.data)
    sources = {name: kept(args.work / f"{name}.parquet", partial(make, args.data)) for name, make in SOURCES.items()}

    taught = pa.concat_tables([sources["ccks"], sources["unlabelled"]])
    votes = [
        kept(args.work / f"teacher-{member}.parquet", partial(teach, member, sources, taught, lexicon)).to_pandas()
        for member in range(1 + TEACHER_NETWORKS)
    ]

    pairs = examples(pa.concat_tables(sources.values()), lexicon)
    network = new_network(lexicon, 64, 2, seed=0)
    for number, phase in enumerate(PHASES):
        soft = (phase.trees * votes[0] + (1 - phase.trees) * np.mean(votes[1:], axis=0)).to_numpy() * [SAME_ODDS, 1, 1]
        pairs.targets[: len(taught)] = soft / soft.sum(1, keepdims=True)
        pairs.chances = np.repeat(phase.chances, list(map(len, sources.values())))
        fit(network, pairs, phase.epochs, phase.rate, seed=min(number, 1), hide=phase.hide)
    args.output.mkdir(parents=True, exist_ok=True)
    save_network(network, lexicon, args.output)


if __name__ == "__main__":
    main()
