"""Running screened pairs through the model."""

import re
from functools import partial

import numpy as np
import pyarrow as pa

from address_align.arrays import mix
from address_align.errors import AlignError
from address_align.matching.encoding import Encoded
from address_align.matching.levels import FINEST, RELATIONS
from address_align.matching.marking import Marked
from address_align.matching.model import Model
from address_align.matching.screen import evidence_hashes
from address_align.matching.session import ONE_CORE, Runtime, open_session
from address_align.matching.tokens import batches_by_length
from address_align.matching.wordpieces import Tokenised
from address_align.onnx_runtime import RunBatches

Feed = dict[str, np.ndarray]
# ONNX Runtime has no exception of its own for this. These are the words of its arena, of CUDA and of cuBLAS.
_OUT_OF_MEMORY = re.compile(
    "Failed to allocate memory|smaller than requested bytes|out of memory|ALLOC_FAILED|bad_alloc"
    "|resource allocation failed"
)


class Network:
    """A model's graph in a session. It gives the probabilities for one encoded batch."""

    def __init__(self, graph: bytes, runtime: Runtime) -> None:
        self.session = open_session(graph, runtime)
        self.inputs = [given.name for given in self.session.get_inputs()]
        self.batch_size = runtime.pairs_a_batch

    def __call__(self, feed: Feed) -> np.ndarray:
        """A batch that memory does not hold is halved, and so are all later ones."""
        size = len(feed[self.inputs[0]])
        if size > self.batch_size:
            halves = ({name: feed[name][half] for name in self.inputs} for half in np.array_split(np.arange(size), 2))
            return np.concatenate(list(map(self, halves)))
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
        return self(feed)


class Predictor:
    """The model's probabilities for screened pairs: those of levels.FINEST, or else of the three relations.

    It encodes them here. Its Network runs here too, unless `run_batches` sends them to one elsewhere.
    """

    def __init__(self, model: Model, runtime: Runtime = ONE_CORE, run_batches: RunBatches | None = None) -> None:
        self.model = model
        self.runtime = runtime
        self.run_batches = run_batches or partial(map, Network(model.graph, runtime))

    def encode(self, pairs: pa.Table) -> Marked | Encoded | Tokenised:
        if self.model.manifest.kind == "levels":
            return Marked(pairs, self.model.lexicon)
        if self.model.manifest.kind == "characters":
            return Encoded(pairs, self.model.lexicon)
        return Tokenised(pairs, self.model.vocabulary)

    def __call__(self, pairs: pa.Table) -> np.ndarray:
        encoded = self.encode(pairs)
        # Pairs that look the same to the model are run once.
        inputs = mix(encoded.a, encoded.b, evidence_hashes(pairs))
        _, distinct, index = np.unique(inputs, return_index=True, return_inverse=True)
        in_order = batches_by_length(encoded.lengths, distinct, self.runtime.pairs_a_batch, self.runtime.length_spread)
        # The longest first: a GPU's arena cannot join the memory of short batches into that for a long one.
        batches = list(in_order)[::-1]
        probabilities = np.zeros((len(pairs), len(FINEST if isinstance(encoded, Marked) else RELATIONS)))
        for rows, answers in zip(batches, self.run_batches(map(encoded.feed, batches)), strict=True):
            probabilities[rows] = answers
        return probabilities[distinct[index]]
