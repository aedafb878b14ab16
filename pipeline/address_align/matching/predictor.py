"""Running screened pairs through the model."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from address_align.arrays import mix
from address_align.errors import AlignError
from address_align.matching.encoding import Encoded, batches_by_length
from address_align.matching.model import Model
from address_align.matching.screen import evidence_hashes
from address_align.matching.session import ONE_CORE, Runtime, open_session
from address_align.matching.wordpieces import Tokenised

Feed = dict[str, np.ndarray]
# ONNX Runtime has no exception of its own for this. These are the words of its arena, of CUDA and of cuBLAS.
_OUT_OF_MEMORY = re.compile(
    "Failed to allocate memory|smaller than requested bytes|out of memory|ALLOC_FAILED|bad_alloc"
)


class Predictor:
    """The probabilities of same, related and different for screened pairs."""

    def __init__(self, model: Model, runtime: Runtime = ONE_CORE) -> None:
        self.model, self.session = model, open_session(model.graph, runtime)
        self.inputs = [given.name for given in self.session.get_inputs()]
        self.batch_size, self.overlap = runtime.pairs_a_batch, runtime.device == "cuda"
        self.length_spread = runtime.length_spread

    def encode(self, pairs: pa.Table) -> Encoded | Tokenised:
        if self.model.manifest.kind == "characters":
            return Encoded(pairs, self.model.lexicon)
        return Tokenised(pairs, self.model.vocabulary)

    def _feeds(self, encoded: Encoded | Tokenised, batches: list[np.ndarray]) -> Iterator[Feed]:
        """Beside a GPU, the next batch is encoded while this one runs."""
        if not self.overlap or not batches:
            yield from map(encoded.feed, batches)
            return
        with ThreadPoolExecutor(1) as encoder:
            ahead = encoder.submit(encoded.feed, batches[0])
            for rows in batches[1:]:
                ready, ahead = ahead, encoder.submit(encoded.feed, rows)
                yield ready.result()
            yield ahead.result()

    def _run(self, feed: Feed) -> np.ndarray:
        """A batch that memory does not hold is halved, and so are all later ones."""
        size = len(feed[self.inputs[0]])
        if size > self.batch_size:
            halves = ({name: feed[name][half] for name in self.inputs} for half in np.array_split(np.arange(size), 2))
            return np.concatenate(list(map(self._run, halves)))
        try:
            # A lone row's matrix kernel rounds differently.
            inputs = {name: feed[name].repeat(2, axis=0) if size == 1 else feed[name] for name in self.inputs}
            return self.session.run(None, inputs)[0][:size]
        except Exception as error:
            if not _OUT_OF_MEMORY.search(str(error)):
                raise
            if size == 1:
                raise AlignError(
                    "The model does not fit in memory. Lower actors_per_gpu, or raise gpu_memory_gib."
                ) from None
        self.batch_size = (size + 1) // 2
        return self._run(feed)

    def __call__(self, pairs: pa.Table) -> np.ndarray:
        encoded = self.encode(pairs)
        # Pairs that look the same to the model, as many do that differ only in their door, are run once.
        inputs = mix(encoded.a, encoded.b, evidence_hashes(pairs))
        _, distinct, index = np.unique(inputs, return_index=True, return_inverse=True)
        probabilities = np.zeros((len(pairs), 3))
        # The longest first: a GPU's arena cannot join the memory of short batches into that for a long one.
        batches = list(batches_by_length(encoded.lengths // self.length_spread, distinct, self.batch_size))[::-1]
        for rows, feed in zip(batches, self._feeds(encoded, batches), strict=True):
            probabilities[rows] = self._run(feed)
        return probabilities[distinct[index]]
