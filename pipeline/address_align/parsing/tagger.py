"""The character tagger: an ONNX network that cuts a whole batch of addresses into spans, and labels each."""

from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from address_align.arrays import starts_of_runs
from address_align.onnx_runtime import RunBatches, onnxruntime
from address_align.parsing import gazetteer
from address_align.parsing.characters import Characters
from address_align.parsing.kinds import Kind

BIGRAMS = 32_749
DILATIONS = (1, 2, 4, 8)
PADDING = 0  # the row of features that stands for what lies outside an address
_CHARACTERS_A_CALL = 4_096  # so that the network's tensors stay in the cache
_CHARACTERS_A_GPU_CALL = 65_536


def features(characters: Characters) -> np.ndarray:
    """For each character: itself, its bigram with the next, and the gazetteer's mark. All digits look alike."""
    points = np.minimum(characters.points, 0xFFFF)
    points[characters.between("0", "9")] = ord("0")
    points[characters.between("a", "z")] -= ord("a") - ord("A")
    following = np.where(characters.after > 0, np.roll(points, -1), 0)
    bigrams = (points * 20_011 + following * 7) % BIGRAMS
    return np.stack([points, bigrams, gazetteer.marks(characters)], axis=1).astype(np.int32)


def network_inputs(rows: np.ndarray, before: np.ndarray, after: np.ndarray) -> dict[str, np.ndarray]:
    """The features of whole addresses, and the three rows that each layer reads for each character.

    A character never reads one of another address, so its tags do not depend on the batch.
    """
    own = np.arange(1, len(rows) + 1, dtype=np.int32)
    windows = np.full((len(DILATIONS), len(rows) + 1, 3), PADDING, np.int32)
    for layer, step in enumerate(DILATIONS):
        windows[layer, 1:, 0] = (own - step) * (before >= step)
        windows[layer, 1:, 1] = own
        windows[layer, 1:, 2] = (own + step) * (after >= step)
    return {"features": np.concatenate([np.zeros((1, 3), np.int32), rows]), "windows": windows}


@lru_cache(maxsize=4)
def _open(graph: bytes) -> tuple[Any, np.ndarray]:
    """A session, and the Kind of each of its labels."""
    library = onnxruntime()
    options = library.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False
    session = library.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    labels = session.get_modelmeta().custom_metadata_map["labels"].split()
    return session, np.array([Kind[label] for label in labels], np.int8)


def _calls(characters: Characters, size: int) -> list[slice]:
    """Stretches of about `size` characters, which end between addresses."""
    firsts = np.flatnonzero(characters.before == 0)
    bounds = [*firsts[starts_of_runs(firsts // size)], len(characters)]
    return list(map(slice, bounds, bounds[1:]))


def _votes(scores: np.ndarray, is_start: np.ndarray) -> np.ndarray:
    """For each span, the label whose scores have the highest sum. A sparse product sums much faster than reduceat."""
    count = len(scores)
    bounds = np.append(np.flatnonzero(is_start), count)
    members = csr_array((np.ones(count, scores.dtype), np.arange(count), bounds), (len(bounds) - 1, count))
    return (members @ scores).argmax(1)


def tag(graph: bytes, characters: Characters, on_gpu: RunBatches | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Where each span starts, and its kind."""
    session, kinds = _open(graph)
    run_batches = on_gpu or partial(map, partial(session.run, None))
    calls = _calls(characters, _CHARACTERS_A_GPU_CALL if on_gpu else _CHARACTERS_A_CALL)
    rows = features(characters)
    feeds = (network_inputs(rows[own], characters.before[own], characters.after[own]) for own in calls)

    digit = characters.between("0", "9")
    may_start = ~(digit & np.roll(digit, 1))
    is_start = characters.before == 0
    labels = [np.zeros(0, np.int64)]
    for own, (start_scores, kind_scores) in zip(calls, run_batches(feeds), strict=True):
        is_start[own] |= (start_scores > 0) & may_start[own]
        labels.append(_votes(kind_scores, is_start[own]))
    return np.flatnonzero(is_start), kinds[np.concatenate(labels)]
