"""Pairs a second, encoding included, as one optimisation after another is added. On a CPU, each step has one thread."""

import logging
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pyarrow as pa
import torch
import transformers

from address_align.matching.levels import RELATIONS, SAME, as_relations
from address_align.matching.marking import Marked
from address_align.matching.model import Model
from address_align.matching.predictor import Predictor
from address_align.matching.session import Runtime, onnxruntime, open_session, providers
from address_align.settings import Settings
from address_align.training.storage import load_network

Step = Callable[[pa.Table], np.ndarray]
_BERT_LENGTH, _LONGEST = 64, 116
_PAIRS = 20_000


def _bert(device: str) -> Step:
    """MGeo's size and vocabulary with random weights, which take as long as trained ones."""
    config = transformers.BertConfig(vocab_size=21_128, id2label=dict(enumerate(RELATIONS)))
    network = transformers.BertForSequenceClassification(config)
    network.eval().to(device)

    def one(a: str, b: str) -> np.ndarray:
        ids = torch.tensor([[ord(letter) % 21_128 for letter in f"{a}|{b}".ljust(_BERT_LENGTH, "\0")[:_BERT_LENGTH]]])
        return network(ids.to(device), (ids > 0).to(device)).logits.softmax(-1).cpu().numpy()

    return lambda pairs: np.concatenate(list(map(one, *(pairs[f"address_{side}"].to_pylist() for side in "ab"))))


def _in_order(model: Model, run: Callable[[dict[str, np.ndarray]], np.ndarray], size: int) -> Step:
    """Batches of `size` pairs as they come, padded to at least _BERT_LENGTH."""

    def step(pairs: pa.Table) -> np.ndarray:
        encoded, found = Marked(pairs, model.lexicon), []
        for rows in np.split(np.arange(len(pairs)), range(size, len(pairs), size)):
            feed = encoded.feed(rows)
            length = feed["tokens"].shape[1]
            padding = (_BERT_LENGTH if length <= _BERT_LENGTH else _LONGEST) - length
            found.append(run(feed | {"tokens": np.pad(feed["tokens"], ((0, 0), (0, padding), (0, 0)))}))
        return np.concatenate(found)

    return step


def _static_int8(model: Model, pairs: pa.Table) -> Model:
    from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

    encoded = Marked(pairs[:512], model.lexicon)
    feeds = map(encoded.feed, np.array_split(np.arange(len(encoded.a)), min(8, len(encoded.a))))

    class Calibration(CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(feeds, None)

    graph = onnx.load_from_string(model.graph)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "int8.onnx")
        options = {"op_types_to_quantize": ["Gemm"], "activation_type": QuantType.QUInt8}
        quantize_static(graph, path, Calibration(), per_channel=True, **options)
        return replace(model, graph=path.read_bytes())


def _steps(pairs: pa.Table, device: str) -> Iterator[tuple[str, Step]]:
    model, runtime, library = Model.load(), Runtime(device), onnxruntime()
    network = load_network(model).to(device)

    def in_torch(module: Any) -> Step:
        def run(feed: dict[str, np.ndarray]) -> np.ndarray:
            return module(*(torch.from_numpy(each).to(device) for each in feed.values())).softmax(-1).cpu().numpy()

        return _in_order(model, run, 1)

    def in_onnx(session: Any, size: int) -> Step:
        return _in_order(model, lambda feed: session.run(None, feed)[0], size)

    fused, options = open_session(model.graph, runtime), library.SessionOptions()
    options.intra_op_num_threads, options.graph_optimization_level = 1, library.GraphOptimizationLevel.ORT_DISABLE_ALL
    yield "12-layer BERT, PyTorch eager", _bert(device)
    yield "distilled: the bundled model", in_torch(network)
    yield "compiled", in_torch(torch.compile(network, dynamic=True))
    yield "ONNX", in_onnx(library.InferenceSession(model.graph, options, providers(model.graph, runtime)), 1)
    yield "fused", in_onnx(fused, 1)
    yield "batched", in_onnx(fused, runtime.pairs_a_batch)
    yield "length-sorted, as in align run", Predictor(model, runtime)
    if device == "cuda":
        yield "fp16", Predictor(Model.load(weights="fp16"), runtime)
    else:
        yield "static int8", Predictor(_static_int8(model, pairs), runtime)


def _rate(step: Step, pairs: pa.Table, seconds: float) -> tuple[float, np.ndarray]:
    """On as many of the pairs as fit in about `seconds`."""
    step(pairs[:8])
    count = 4
    while True:
        started = time.perf_counter()
        answers = step(pairs[:count])
        taken = time.perf_counter() - started
        if taken > seconds / 4 or count >= len(pairs):
            return len(answers) / taken, answers
        count *= 4


@torch.no_grad()
def measure(pairs: pa.Table, settings: Settings, seconds: float) -> None:
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    # The predictor scores equal inputs once, which would flatter its steps.
    distinct = pairs.select(["text_a", "text_b"]).to_pandas().drop_duplicates().index[:_PAIRS]
    pairs, slowest = pairs.take(distinct.to_numpy()), 0.0
    expected = as_relations(Predictor(Model.load())(pairs), settings.level)[:, SAME]
    print(f"\nstep, on {settings.device:<24}pairs a second  times BERT  most drift  same verdict")
    with warnings.catch_warnings(action="ignore"):
        for name, step in _steps(pairs, settings.device):
            try:
                rate, answers = _rate(step, pairs, seconds)
            except torch._dynamo.exc.TorchDynamoException as error:  # Compiling needs a C++ compiler or Triton.
                print(f"{name:<33}did not run: {str(error).splitlines()[0]}")
                continue
            scores = as_relations(answers, settings.level)[:, SAME]
            known = expected[: len(scores)]
            verdicts = (scores >= settings.threshold) == (known >= settings.threshold)
            accuracy = f"{abs(scores - known).max():11.4f} {verdicts.mean():13.4f}" if slowest else "  (untrained)"
            slowest = slowest or rate
            print(f"{name:<33}{rate:14,.1f} {rate / slowest:11,.0f} {accuracy}", flush=True)
