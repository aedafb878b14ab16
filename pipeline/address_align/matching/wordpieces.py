"""Pairs of addresses as the input of a model that came from transformers, through its own tokenizer."""

from functools import lru_cache

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer

from address_align.matching.tokens import padded, shorter_first

INPUTS = ("input_ids", "attention_mask", "token_type_ids")
MOST_TOKENS = 128


@lru_cache(maxsize=2)
def _tokenizer(definition: bytes) -> Tokenizer:
    tokenizer = Tokenizer.from_buffer(definition)
    tokenizer.no_padding()
    tokenizer.enable_truncation(MOST_TOKENS)
    return tokenizer


class Tokenised:
    """Distinct addresses, each tokenised once, and the pairs among them."""

    def __init__(self, pairs: pa.Table, definition: bytes) -> None:
        self.tokenizer = _tokenizer(definition)
        texts, index = np.unique(np.concatenate([pairs[f"address_{s}"].to_numpy() for s in "ab"]), return_inverse=True)
        self.encodings = self.tokenizer.encode_batch(texts.tolist(), add_special_tokens=False)
        sizes = np.array([len(encoding) for encoding in self.encodings], np.int64)
        self.a, self.b = shorter_first(index, sizes)
        total = sizes[self.a] + sizes[self.b] + self.tokenizer.num_special_tokens_to_add(is_pair=True)
        self.lengths = np.minimum(padded(total), MOST_TOKENS)

    def feed(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        ids, mask, types = np.zeros((3, len(rows), self.lengths[rows].max()), np.int64)
        for i, (a, b) in enumerate(zip(self.a[rows], self.b[rows], strict=True)):
            pair = self.tokenizer.post_process(self.encodings[a], self.encodings[b])
            ids[i, : len(pair)], mask[i, : len(pair)], types[i, : len(pair)] = pair.ids, 1, pair.type_ids
        return dict(zip(INPUTS, (ids, mask, types), strict=True))
