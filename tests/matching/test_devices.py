"""What the GPU path does, as far as a CPU can show it. The last test needs a GPU."""

import math
from functools import partial

import numpy as np
import pytest

from address_align import InputError
from address_align.engine.devices import runtime_on
from address_align.matching.model import Model
from address_align.matching.predictor import Network, Predictor
from address_align.matching.session import Runtime, onnxruntime, open_session, providers
from address_align.settings import Settings


@pytest.fixture
def pairs(sample, model):
    addresses = sample.sort_values("true_building").address
    return model.screened(addresses[:-1], addresses[1:], "building")


def has_gpu():
    import faiss

    return faiss.get_num_gpus() > 0


def session_with_memory(model, most_bytes):
    """A real arena with a limit, as gpu_memory_gib sets on a GPU."""
    library = onnxruntime()
    cpu = library.OrtMemoryInfo("Cpu", library.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, library.OrtMemType.DEFAULT)
    library.create_and_register_allocator(cpu, library.OrtArenaCfg({"max_mem": most_bytes, "arena_extend_strategy": 1}))
    options = library.SessionOptions()
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.log_severity_level = 4
    return library.InferenceSession(model.graph, options, providers=["CPUExecutionProvider"])


def test_fp16_stays_close_to_fp32(pairs):
    assert 0 < abs(Predictor(Model.load(weights="fp16"))(pairs) - Predictor(Model.load())(pairs)).max() < 0.02


def test_a_batch_that_does_not_fit_is_halved(pairs):
    model = Model.load()
    runtime = Runtime(batch_size=4096)
    network = Network(model.graph, runtime)
    network.session = session_with_memory(model, 12 << 20)
    assert np.allclose(Predictor(model, runtime, partial(map, network))(pairs), Predictor(model)(pairs), atol=1e-6)
    assert 1 < network.batch_size < 200


def test_a_gpu_is_fed_full_batches(pairs, model):
    network = Network(model.graph, Runtime())
    sizes = []

    def stand_in(feeds):
        for feed in feeds:
            sizes.append(len(feed["tokens"]))
            yield network(feed)

    found = Predictor(model, runtime_on("cuda", Settings(batch_size=300), model), stand_in)(pairs)
    assert len(sizes) > 2 and set(sizes[1:]) == {300}
    assert np.allclose(found, Predictor(model)(pairs), atol=1e-4)


def test_the_largest_batch_on_a_gpu_keeps_every_tensor_within_32_bits(model):
    onnx = pytest.importorskip("onnx")
    graph = onnx.load_from_string(model.graph)
    sizes = {"pairs": runtime_on("cuda", Settings(batch_size=65_536), model).pairs_a_batch, "length": 128}
    for dimension in (each for given in graph.graph.input for each in given.type.tensor_type.shape.dim):
        dimension.dim_value = sizes.get(dimension.dim_param, dimension.dim_value)
    del graph.graph.value_info[:]
    tensors = onnx.shape_inference.infer_shapes(graph, data_prop=True).graph.value_info
    largest = max(math.prod(each.dim_value for each in tensor.type.tensor_type.shape.dim) for tensor in tensors)
    assert 2**30 < largest < 2**31


def test_two_builds_of_cudnn_are_refused(tmp_path, monkeypatch):
    for name in ("nvidia_cudnn_cu12", "nvidia_cudnn_cu13"):
        (tmp_path / f"{name}-9.0.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="cuda-train"):
        open_session(Model.load().graph, Runtime("cuda"))


@pytest.mark.skipif(has_gpu(), reason="needs a machine without a GPU")
@pytest.mark.parametrize(("tensorrt", "message"), [(False, "cannot start CUDA"), (True, "cannot start TensorRT")])
def test_a_gpu_that_is_not_there_is_refused(tmp_path, tensorrt, message):
    with pytest.raises(InputError, match=message):
        open_session(Model.load().graph, Runtime("cuda", tensorrt_cache=str(tmp_path) if tensorrt else None))


def test_tensorrt_gets_every_shape_and_a_cache_for_each_model(tmp_path):
    runtime = Runtime("cuda", 512, gpu_memory_gib=2, tensorrt_cache=str(tmp_path))
    (_, tensorrt), (_, cuda) = providers(Model.load().graph, runtime)
    assert (tensorrt["trt_profile_max_shapes"], cuda["gpu_mem_limit"]) == (
        f"tokens:512x128x6,evidence:512x{len(Model.load().manifest.evidence)}",
        "2147483648",
    )
    assert tensorrt["trt_max_workspace_size"] == cuda["gpu_mem_limit"]
    providers(Model.load(weights="fp16").graph, runtime)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.skipif(not has_gpu(), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("weights", ["fp32", "fp16"])
def test_a_gpu_scores_as_the_cpu_does(pairs, weights):
    on_gpu = Predictor(Model.load(weights=weights), Runtime("cuda", gpu_memory_gib=1))(pairs)
    assert abs(on_gpu - Predictor(Model.load())(pairs)).max() < 0.02
