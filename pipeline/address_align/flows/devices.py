"""Choosing between the CPU and the GPUs that Ray sees."""

import sys
from dataclasses import dataclass

import ray

from address_align.errors import InputError
from address_align.scoring.model import Model
from address_align.scoring.session import open_session


@dataclass(frozen=True)
class Devices:
    scoring: str = "cpu"
    faiss: str = "cpu"
    gpus: int = 0


def _probe(model: Model) -> tuple[str, bool]:
    """On a worker with a GPU: what keeps ONNX Runtime off it, and whether FAISS can use it."""
    import faiss

    try:
        open_session(model.graph, "cuda")
    except InputError as error:
        return str(error), faiss.get_num_gpus() > 0
    return "", faiss.get_num_gpus() > 0


def choose_devices(wanted: str, model: Model) -> Devices:
    gpus = int(ray.cluster_resources().get("GPU", 0))
    if wanted == "cuda" and not gpus:
        raise InputError("--device cuda was asked for, but Ray sees no GPU. Check nvidia-smi, or pass --device cpu.")
    if wanted == "cpu" or not gpus:
        return Devices()
    problem, faiss_works = ray.get(ray.remote(num_gpus=1, max_calls=1)(_probe).remote(model))
    if problem and wanted == "cuda":
        raise InputError(problem)
    if problem:
        print(f"Scoring on the CPU. {problem}", file=sys.stderr)
    return Devices("cpu" if problem else "cuda", "cuda" if faiss_works else "cpu", gpus)
