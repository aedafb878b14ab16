"""Choosing between the CPU and the GPUs that Ray sees."""

import math
import sys
from dataclasses import dataclass

import ray

from address_align.errors import InputError
from address_align.scoring.model import Model
from address_align.scoring.session import Runtime, open_session
from address_align.settings import Settings


@dataclass(frozen=True)
class Devices:
    scoring: str = "cpu"
    faiss: str = "cpu"
    gpus: int = 0

    def pool(self, workers: int, actors_per_gpu: int) -> tuple[int, float]:
        """How many actors score, and each one's share of a GPU. Each needs a core too, to encode on."""
        if self.scoring == "cpu":
            return workers, 0
        # Where cores are short, larger shares keep Ray from packing all the actors onto the first GPUs.
        sharing = max(min(actors_per_gpu, workers // self.gpus), 1)
        return min(self.gpus * sharing, workers), math.floor(10_000 / sharing) / 10_000


def _probe(model: Model, runtime: Runtime) -> tuple[str, bool]:
    """On a worker with a GPU: what keeps ONNX Runtime off it, and whether FAISS can use it."""
    import faiss

    try:
        open_session(model.graph, runtime)
    except InputError as error:
        return str(error), faiss.get_num_gpus() > 0
    return "", faiss.get_num_gpus() > 0


def runtime_on(device: str, settings: Settings) -> Runtime:
    return Runtime(
        device, settings.batch_size, 1, settings.gpu_memory_gib, settings.tensorrt_cache, settings.weights == "fp16"
    )


def choose_devices(settings: Settings, model: Model) -> Devices:
    wanted, gpus = settings.device, int(ray.cluster_resources().get("GPU", 0))
    if wanted == "cuda" and not gpus:
        raise InputError("--device cuda was asked for, but Ray sees no GPU. Check nvidia-smi, or pass --device cpu.")
    if wanted == "cpu" or not gpus:
        return Devices()
    problem, faiss_works = ray.get(
        ray.remote(num_gpus=1, max_calls=1)(_probe).remote(model, runtime_on("cuda", settings))
    )
    if problem and wanted == "cuda":
        raise InputError(problem)
    if problem:
        print(f"Scoring on the CPU. {problem}", file=sys.stderr)
    return Devices("cpu" if problem else "cuda", "cuda" if faiss_works else "cpu", gpus)
