"""One ONNX Runtime session, on the device that was asked for or not at all."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from address_align.errors import InputError
from address_align.fingerprints import fingerprint

# A CPU is fastest while a batch fits its cache; a GPU needs large batches to be kept busy.
_BATCH_SIZES = {"cpu": 64, "cuda": 4096}
_LENGTHS = {"min": 4, "opt": 48, "max": 128}
_CPU, _CUDA, _TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
_MENDS = {
    _CUDA: "cannot start CUDA. Install the cuda extra and a CUDA 12 driver, or pass --device cpu.",
    _TENSORRT: "cannot start TensorRT. Install its libraries, leave out tensorrt_cache, or pass --device cpu.",
}


@dataclass(frozen=True)
class Runtime:
    """Where and how a model runs."""

    device: str = "cpu"
    batch_size: int | None = None
    threads: int = 1
    gpu_memory_gib: float | None = None
    tensorrt_cache: str | None = None
    half_precision: bool = False
    # Pairs this close in length share a batch. More suits few pairs, and can move a score in its last digit.
    length_spread: int = 1

    @property
    def pairs_a_batch(self) -> int:
        return self.batch_size or _BATCH_SIZES[self.device]


ONE_CORE = Runtime()


def onnxruntime() -> Any:
    """The one place that imports it, since it reads its telemetry switch on import."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    return onnxruntime


def _tensorrt_options(graph: bytes, runtime: Runtime, cache: str) -> dict[str, str]:
    """Without the range of its shapes, TensorRT would build an engine for each new one."""
    inputs = open_session(graph, ONE_CORE).get_inputs()
    folder = Path(cache).expanduser() / fingerprint(graph, runtime.pairs_a_batch)  # It does not notice a new model.
    folder.mkdir(parents=True, exist_ok=True)
    options = {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(folder)}
    options["trt_fp16_enable"] = str(runtime.half_precision)
    for bound, length in _LENGTHS.items():
        pairs = 1 if bound == "min" else max(runtime.pairs_a_batch, 2)
        shapes = {
            given.name: [pairs, *(n if isinstance(n, int) else length for n in given.shape[1:])] for given in inputs
        }
        options[f"trt_profile_{bound}_shapes"] = ",".join(f"{n}:{'x'.join(map(str, s))}" for n, s in shapes.items())
    return options


def providers(graph: bytes, runtime: Runtime) -> list[tuple[str, dict[str, str]]]:
    if runtime.device == "cpu":
        return [(_CPU, {})]
    # By default the arena doubles as it grows, and actors that share a GPU would starve each other.
    cuda = {"arena_extend_strategy": "kSameAsRequested"}
    if runtime.gpu_memory_gib:
        cuda["gpu_mem_limit"] = str(int(runtime.gpu_memory_gib * 2**30))
    if runtime.tensorrt_cache is None:
        return [(_CUDA, cuda)]
    return [(_TENSORRT, _tensorrt_options(graph, runtime, runtime.tensorrt_cache)), (_CUDA, cuda)]


def open_session(graph: bytes, runtime: Runtime) -> Any:
    library, wanted = onnxruntime(), providers(graph, runtime)
    options = library.SessionOptions()
    options.intra_op_num_threads = runtime.threads  # Ray gives each actor one core.
    options.log_severity_level = 4
    if runtime.device == "cuda":
        library.preload_dlls()
    try:
        session = library.InferenceSession(graph, options, providers=wanted)
    except Exception as error:  # Its exceptions share no narrower base.
        raise InputError(f"ONNX Runtime cannot load the model ({error}). Make the model anew.") from None
    # Unable to start a provider, a session takes the next, or the CPU, without raising.
    if session.get_providers()[0] != wanted[0][0]:
        raise InputError(f"ONNX Runtime {_MENDS[wanted[0][0]]}")
    session.disable_fallback()
    return session
