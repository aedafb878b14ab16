"""One ONNX Runtime session, on the device that was asked for or not at all."""

from contextlib import nullcontext
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from filelock import FileLock

from address_align.errors import InputError
from address_align.fingerprints import fingerprint
from address_align.onnx_runtime import onnxruntime

# A CPU is fastest while a batch fits its cache; a GPU needs large batches to be kept busy.
_BATCH_SIZES = {"cpu": 64, "cuda": 4000}
_LENGTHS = {"min": 4, "opt": 48, "max": 128}
_CPU, _CUDA, _TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
_CUDNN_PACKAGES = ("nvidia-cudnn-cu12", "nvidia-cudnn-cu13")
_MENDS = {
    _CPU: "cannot load the model{}. Make the model anew.",
    _CUDA: "cannot start CUDA{}. It needs the cuda extra, a CUDA 12 driver and free memory; or pass --device cpu.",
    _TENSORRT: "cannot start TensorRT{}. Put TensorRT 10 for CUDA 12 on LD_LIBRARY_PATH and empty the folder "
    "tensorrt_cache, or leave that setting out.",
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
    # Pairs this close in length share a batch. More suits few pairs or a GPU, and can move a score in its last digit.
    length_spread: int = 1

    @property
    def pairs_a_batch(self) -> int:
        return self.batch_size or _BATCH_SIZES[self.device]


ONE_CORE = Runtime()


def _in_bytes(gib: float) -> str:
    return str(int(gib * 2**30))


def _check_one_cudnn() -> None:
    """Both packages write the same files, so one of ONNX Runtime and PyTorch would load the wrong library."""
    if all(any(distributions(name=name)) for name in _CUDNN_PACKAGES):
        raise InputError(
            "ONNX Runtime cannot start CUDA: this environment has cuDNN for CUDA 12 and for CUDA 13, which overwrite "
            'each other. In a new environment, run pip install ".[cuda-train]"; or pass --device cpu.'
        )


def _tensorrt_options(graph: bytes, runtime: Runtime, cache: str) -> dict[str, str]:
    """Without the range of its shapes, TensorRT would build an engine for each new one."""
    inputs = open_session(graph, ONE_CORE).get_inputs()
    # TensorRT itself does not notice a new model.
    folder = Path(cache).expanduser() / fingerprint(graph, runtime.pairs_a_batch, runtime.gpu_memory_gib)
    folder.mkdir(parents=True, exist_ok=True)
    options = {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(folder)}
    options["trt_fp16_enable"] = str(runtime.half_precision)
    if runtime.gpu_memory_gib:  # This bounds only its scratch space. An engine's tensors grow with the batch size.
        options["trt_max_workspace_size"] = _in_bytes(runtime.gpu_memory_gib)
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
    cuda["use_tf32"] = "0"  # On newer GPUs, fp32 would otherwise multiply with 10 bits.
    if runtime.gpu_memory_gib:
        cuda["gpu_mem_limit"] = _in_bytes(runtime.gpu_memory_gib)
    if runtime.tensorrt_cache is None:
        return [(_CUDA, cuda)]
    return [(_TENSORRT, _tensorrt_options(graph, runtime, runtime.tensorrt_cache)), (_CUDA, cuda)]


def open_session(graph: bytes, runtime: Runtime) -> Any:
    library, wanted = onnxruntime(), providers(graph, runtime)
    options = library.SessionOptions()
    options.intra_op_num_threads = runtime.threads  # Ray gives each actor one core.
    options.log_severity_level = 4
    options.enable_mem_pattern = False  # It plans memory for a shape, and few batches have the same.
    if runtime.device == "cuda":
        _check_one_cudnn()
        library.preload_dlls()
    provider, own = wanted[0]
    # Of the actors that share a cache of engines, one builds and the others load.
    with FileLock(f"{own['trt_engine_cache_path']}/lock") if provider == _TENSORRT else nullcontext():
        try:
            session = library.InferenceSession(graph, options, providers=wanted, enable_fallback=False)
        except Exception as error:  # Its exceptions share no narrower base.
            raise InputError("ONNX Runtime " + _MENDS[provider].format(f" ({str(error).strip()})")) from None
    # Without a provider's libraries, a session takes the next, or the CPU, without raising.
    if session.get_providers()[0] != provider:
        raise InputError("ONNX Runtime " + _MENDS[provider].format(""))
    session.disable_fallback()
    return session
