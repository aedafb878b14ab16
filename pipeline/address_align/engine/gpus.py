"""Trying the GPUs that Ray sees, before any work is given to them."""

import sys
from collections.abc import Callable
from functools import partial

import ray
from ray.exceptions import RayTaskError

from address_align.engine.devices import Devices, runtime_on, start_tagger
from address_align.engine.ray_settings import CRASHES, count_of, wait_for_worker
from address_align.engine.runtime import cluster_address
from address_align.errors import AlignError, InputError
from address_align.matching.model import Model
from address_align.matching.predictor import Predictor
from address_align.matching.session import Runtime
from address_align.parsing.parser import Parser
from address_align.settings import Settings
from address_align.stages.blocking.nearest import try_gpu

_MEND = "Check the CUDA 12 driver, or pass --device cpu."


def _try_models(model: Model, runtime: Runtime) -> None:
    parser = Parser(model.tagger, on_gpu=partial(map, start_tagger(model.tagger, runtime)))
    Predictor(model, runtime)(model.screen("door").texts(["杭州市文三路9号"], ["杭州市文三路9号翠柏花园"], parser))


def _problem(library: str, attempt: Callable[[], None], share: float) -> str:
    """What keeps a library off a GPU, if anything. It is tried in a process of its own, which it may abort."""
    wait_for_worker(share)
    try:
        ray.get(ray.remote(num_cpus=0, num_gpus=share, max_calls=1, max_retries=0)(lambda: attempt()).remote())
    except RayTaskError as error:
        cause = error.cause
        return str(cause) if isinstance(cause, AlignError) else f"{library} fails on the GPU ({cause}). {_MEND}"
    except CRASHES:
        return f"{library} crashes on the GPU. {_MEND}"
    return ""


def choose_devices(settings: Settings, model: Model, searches: bool) -> Devices:
    """`auto` takes the GPUs that the cluster has now. `cuda` also waits for a cluster to start a node with one."""
    insists = settings.device == "cuda"
    if settings.device == "cpu" or not (insists or count_of("GPU")):
        return Devices()
    if not count_of("GPU") and not cluster_address(settings.ray_address):
        raise InputError(
            "--device cuda was asked for, but Ray sees no GPU. Check nvidia-smi, or pass --device cpu. "
            "To wait for a cluster's GPU nodes, name it with --ray-address."
        )
    if settings.tensorrt_cache and model.manifest.kind == "transformers":
        raise InputError("An exported model's fused operators are not for TensorRT. Leave out tensorrt_cache.")

    share = 1 / settings.actors_per_gpu
    problem = _problem("ONNX Runtime", partial(_try_models, model, runtime_on("cuda", settings, model)), share)
    if problem and insists:
        raise InputError(problem)
    if problem:
        print(f"Scoring on the CPU. {problem}", file=sys.stderr)
    faiss_works = searches and settings.blocker != "simhash" and not _problem("FAISS", try_gpu, share)
    return Devices("cpu" if problem else "cuda", "cuda" if faiss_works else "cpu", count_of("GPU"))
