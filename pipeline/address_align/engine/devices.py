"""Where tagging, searching and scoring run, and how each of them is started on a GPU."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from address_align.matching.model import Model
from address_align.matching.session import Runtime, open_session
from address_align.settings import Settings

# CUDA kernels count a tensor's elements in 32 bits. A pair has up to 128 tokens, and a token has up to 192 elements
# in a `levels` model, 512 in a `characters` model, and 4,096 in a large BERT.
_MOST_PAIRS_ON_A_GPU = {"levels": 65_536, "characters": 30_000, "transformers": 4_000}
_ANY_LENGTHS = 1_000


@dataclass(frozen=True)
class Devices:
    scoring: str = "cpu"  # Tagging runs where scoring does.
    faiss: str = "cpu"
    gpus: int = 0


def runtime_on(device: str, settings: Settings, model: Model) -> Runtime:
    runtime = Runtime(device, settings.batch_size)
    if device == "cpu":
        return runtime
    return replace(
        runtime,
        batch_size=min(runtime.pairs_a_batch, _MOST_PAIRS_ON_A_GPU[model.manifest.kind]),
        gpu_memory_gib=settings.gpu_memory_gib,
        tensorrt_cache=settings.tensorrt_cache,
        half_precision=settings.weights == "fp16",
        length_spread=_ANY_LENGTHS,  # A little padding costs a GPU less than a small batch does.
    )


def start_tagger(graph: bytes, runtime: Runtime) -> Callable[[Any], Any]:
    """TensorRT's shape profiles are the scorer's, so the tagger does without it."""
    return partial(open_session(graph, replace(runtime, tensorrt_cache=None)).run, None)
