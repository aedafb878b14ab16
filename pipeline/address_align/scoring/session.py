"""One ONNX Runtime session, and the running of pairs through it."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from address_align.arrays import mix
from address_align.errors import InputError
from address_align.scoring.encoding import Encoded, batches_by_length
from address_align.scoring.model import Model
from address_align.scoring.wordpieces import Tokenised

# A CPU is fastest while a batch fits its cache; a GPU needs large batches to be kept busy.
_BATCH_SIZES = {"cpu": 64, "cuda": 4096}


def onnxruntime() -> Any:
    """The one place that imports it, since it reads its telemetry switch on import."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    return onnxruntime


def open_session(graph: bytes, device: str, threads: int = 1) -> Any:
    runtime = onnxruntime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    provider = "CUDAExecutionProvider" if device == "cuda" else "CPUExecutionProvider"
    if device == "cuda":
        runtime.preload_dlls()
    try:
        session = runtime.InferenceSession(graph, options, providers=[provider])
    except Exception as error:  # Its exceptions share no narrower base.
        raise InputError(f"ONNX Runtime cannot load the model on {device} ({error}). Make the model anew.") from None
    # Asked for CUDA and unable to start it, a session takes the CPU without raising.
    if session.get_providers()[0] != provider:
        raise InputError(
            "ONNX Runtime cannot start CUDA. Install the cuda extra and a CUDA 12 driver, or pass --device cpu."
        )
    session.disable_fallback()
    return session


class Predictor:
    """The probabilities of same, related and different for screened pairs."""

    def __init__(self, model: Model, device: str = "cpu", batch_size: int | None = None, threads: int = 1) -> None:
        self.model, self.session = model, open_session(model.graph, device, threads)
        self.inputs = [given.name for given in self.session.get_inputs()]
        self.batch_size = batch_size or _BATCH_SIZES[device]

    def _batches(self, lengths: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
        for batch in batches_by_length(lengths, rows, self.batch_size):
            yield batch.repeat(2) if len(batch) == 1 else batch  # A lone row's matrix kernel rounds differently.

    def __call__(self, pairs: pa.Table) -> np.ndarray:
        encoded: Encoded | Tokenised
        if self.model.manifest.kind == "characters":
            encoded = Encoded(pairs, self.model.lexicon)
        else:
            encoded = Tokenised(pairs, self.model.vocabulary)
        # Pairs that look the same to the model, as those that differ only in their door do, are run once.
        inputs = mix(encoded.a, encoded.b, pairs["agreement"].to_numpy())
        _, distinct, index = np.unique(inputs, return_index=True, return_inverse=True)
        probabilities = np.zeros((len(pairs), 3))
        for rows in self._batches(encoded.lengths, distinct):
            feed = encoded.feed(rows)
            (probabilities[rows],) = self.session.run(None, {name: feed[name] for name in self.inputs})
        return probabilities[distinct[index]]
