"""Stored parses are reused while PARSER_VERSION stays, so it must rise whenever they would differ."""

import json
from hashlib import sha256

import pandas as pd

from address_align.matching.places import parse_places
from address_align.parsing.schema import LEVELS, PARSER_VERSION

# Add a line for each new version. Never change the line of a released one.
DIGESTS = {3: "e219cdd0eae47caa"}


def test_the_output_changes_only_with_the_version(model, root, sample):
    pairs = pd.concat(pd.read_csv(root / f"tests/{name}.tsv", sep="\t") for name in ("cases", "reported", "traps"))
    readings = pd.read_csv(root / "tests/readings.tsv", sep="\t")
    texts = [*sample.address.dropna(), *pairs.a, *pairs.b, *readings.address]
    output = [parse_places(texts, model.parser, level).to_pydict() for level in LEVELS]
    digest = sha256(json.dumps(output, sort_keys=True).encode()).hexdigest()[:16]
    assert DIGESTS.get(PARSER_VERSION) == digest, f"Raise PARSER_VERSION, and add {digest} to DIGESTS."
