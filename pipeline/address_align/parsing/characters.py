"""A batch of texts as one long row of characters."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa


class Characters:
    def __init__(self, texts: Sequence[str]) -> None:
        self.text = "".join(texts)
        self.points = np.frombuffer(self.text.encode("utf-32-le"), "<u4").astype(np.int32)
        # by text
        self.lengths = np.fromiter(map(len, texts), np.int32, len(texts))
        self.firsts = self.lengths.cumsum(dtype=np.int32) - self.lengths
        # by character: its text, and how many characters of that text stand before it and after it
        self.row = np.repeat(np.arange(len(texts), dtype=np.int32), self.lengths)
        self.before = np.arange(len(self.points), dtype=np.int32) - self.firsts[self.row]
        self.after = self.lengths[self.row] - self.before - 1

    def __len__(self) -> int:
        return len(self.points)

    def between(self, first: str, last: str) -> np.ndarray:
        return (self.points >= ord(first)) & (self.points <= ord(last))

    def cut(self, starts: np.ndarray) -> pa.Array:
        """The pieces of text that begin at `starts`, each up to the next."""
        sizes = 1 + (self.points >= 0x80).astype(np.int32) + (self.points >= 0x800) + (self.points >= 0x10000)
        byte_offsets = np.zeros(len(self) + 1, np.int32)
        np.cumsum(sizes, out=byte_offsets[1:])
        offsets = byte_offsets[np.append(starts, len(self))]
        return pa.StringArray.from_buffers(len(starts), pa.py_buffer(offsets), pa.py_buffer(self.text.encode()))
