"""Choosing between the CPU and the GPUs that Ray sees."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import ray
from ray.exceptions import RayTaskError

from address_align.blocking.nearest import try_gpu
from address_align.errors import AlignError, InputError
from address_align.flows.engine import CRASHES
from address_align.scoring.model import Model
from address_align.scoring.predictor import Predictor
from address_align.scoring.session import Runtime
from address_align.settings import Settings

_MEND = "Check the CUDA 12 driver, or pass --device cpu."


@dataclass(frozen=True)
class Devices:
    scoring: str = "cpu"
    faiss: str = "cpu"
    gpus: int = 0

    def pool(self, device: str, workers: int, actors_per_gpu: int) -> tuple[int, float]:
        """How many actors work on a device, and each one's share of a GPU. Each needs a core too, to encode on."""
        if device == "cpu":
            return workers, 0
        # Where cores are short, larger shares keep Ray from packing all the actors onto the first GPUs.
        sharing = max(min(actors_per_gpu, workers // self.gpus), 1)
        return min(self.gpus * sharing, workers), math.floor(10_000 / sharing) / 10_000


def runtime_on(device: str, settings: Settings) -> Runtime:
    return Runtime(
        device, settings.batch_size, 1, settings.gpu_memory_gib, settings.tensorrt_cache, settings.weights == "fp16"
    )


def _try_scoring(model: Model, runtime: Runtime) -> None:
    Predictor(model, runtime)(model.screened(["杭州市文三路9号"], ["杭州市文三路9号翠柏花园"], "door"))


def _problem(library: str, attempt: Callable[[], None]) -> str:
    """What keeps a library off a GPU, if anything. It is tried in a process of its own, which it may abort."""
    try:
        ray.get(ray.remote(num_gpus=1, max_calls=1, max_retries=0)(lambda: attempt()).remote())
    except RayTaskError as error:
        cause = error.cause
        return str(cause) if isinstance(cause, AlignError) else f"{library} fails on the GPU ({cause}). {_MEND}"
    except CRASHES:
        return f"{library} crashes on the GPU. {_MEND}"
    return ""


def choose_devices(settings: Settings, model: Model) -> Devices:
    wanted, gpus = settings.device, int(ray.cluster_resources().get("GPU", 0))
    if wanted == "cuda" and not gpus:
        raise InputError("--device cuda was asked for, but Ray sees no GPU. Check nvidia-smi, or pass --device cpu.")
    if wanted == "cpu" or not gpus:
        return Devices()
    if settings.tensorrt_cache and model.manifest.kind == "transformers":
        raise InputError("An exported model's fused operators are not for TensorRT. Leave out tensorrt_cache.")
    problem = _problem("ONNX Runtime", partial(_try_scoring, model, runtime_on("cuda", settings)))
    if problem and wanted == "cuda":
        raise InputError(problem)
    if problem:
        print(f"Scoring on the CPU. {problem}", file=sys.stderr)
    faiss_on_gpu = settings.blocker != "simhash" and not _problem("FAISS", try_gpu)
    return Devices("cpu" if problem else "cuda", "cuda" if faiss_on_gpu else "cpu", gpus)
