"""Train both bundled models, the tagger and the scorer. Needs the train extra, and the data that the model card names.

python jobs/train_bundled_model.py --data DIR [--output DIR] [--tagger tagger.onnx]
"""

import argparse
from pathlib import Path

import pandas as pd
import torch
from bundled.pairs import Sources
from bundled.tagger_rows import tagger_rows

from address_align.matching.model import BUNDLED
from address_align.parsing.parser import Parser
from address_align.training.fitting import fit
from address_align.training.network import LevelNetwork
from address_align.training.reader import Reader
from address_align.training.storage import save_network
from address_align.training.tagger_training import train_tagger

TAGGER_EPOCHS = 6
SCORER_EPOCHS = 6
# How often a pair of each source is drawn in an epoch.
CHANCES = {
    "mixed": 2.5, "own": 1.5, "unsure": 0.15, "doors": 2.5, "boilerplate": 0.2, "ccks": 0.7, "shenzhen": 0.3,
    "generated": 0.35, "estates": 0.4,
}  # fmt: skip


def train_scorer(sources: Sources, reader: Reader) -> LevelNetwork:
    pairs = pd.concat(getattr(sources, name)().assign(chance=chance) for name, chance in CHANCES.items())
    print(f"The scorer learns from {len(pairs):,} pairs.", flush=True)
    examples = reader.examples(reader.screened(pairs), pairs.finest.tolist())
    examples.chances[:] = pairs.chance
    torch.manual_seed(0)
    network = LevelNetwork(len(reader.lexicon.characters) + 2, len(reader.screen.evidence))
    fit(network, examples, SCORER_EPOCHS, rate=4e-3, hide=0.5)
    return network


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("--data", type=Path, required=True)
    options.add_argument("--output", type=Path, default=BUNDLED)
    options.add_argument("--tagger", type=Path, help="keep this tagger, and train only the scorer")
    args = options.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)

    tagger = args.tagger.read_bytes() if args.tagger else train_tagger(tagger_rows(args.data), TAGGER_EPOCHS)
    sources = Sources(args.data, Parser(tagger))
    reader = Reader.anew(sources.parser, sources.addresses, "door")
    save_network(train_scorer(sources, reader), reader.lexicon, reader.screen.evidence, tagger, args.output)


if __name__ == "__main__":
    main()
