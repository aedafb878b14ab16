"""The whole of `align export`: a checkpoint as fused fp32, fp16 and int8 graphs, each checked against PyTorch."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from address_align.errors import InputError
from address_align.matching.levels import RELATIONS
from address_align.matching.model import GRAPHS, Manifest, Model, bundled_tagger
from address_align.matching.predictor import Predictor
from address_align.matching.screen import Screen
from address_align.matching.session import Runtime
from address_align.matching.wordpieces import INPUTS, MOST_TOKENS, Tokenised
from address_align.onnx_runtime import onnxruntime
from address_align.parsing.parser import Parser
from address_align.settings import Settings
from address_align.training.checkpoints import Checkpoint, load_checkpoint
from address_align.training.storage import building_model, model_output
from address_align.training.variations import varied_pairs

# The most that any probability of any probe pair may differ from PyTorch's.
TOLERANCES = {"fp32": 0.001, "fp16": 0.02, "int8": 0.08}
_PROBES = (
    "杭州市西湖区翠柏路369号晴川大厦A座1205室",
    "成都市武侯区锦澜大道二段18号望月花园3栋2单元301",
    "广东省东莞市虎门镇连升北路73号远帆贸易有限公司",
    "上海市徐汇区清泉东路414弄23号",
    "安徽省阜阳市太和县三堂镇李庄村六组13号",
    "武汉市江汉区嘉禾街与松涛路交叉口东50米康乐小区东区9号楼",
    "南京市玄武区紫竹路688号博雅科技园二期5幢",
    "西安市雁塔区丹桂路108号白鹭公寓",
)


class _Probabilities(torch.nn.Module):
    """Whatever the checkpoint's labels, the graph gives same, related and different in that order."""

    to_relations: torch.Tensor

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.network, self.wanted = checkpoint.network, checkpoint.tokenizer.model_input_names
        order = [RELATIONS.index(relation) for relation in checkpoint.relations]
        self.register_buffer("to_relations", torch.eye(len(RELATIONS))[order])

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
        inputs = {name: tensor for name, tensor in zip(INPUTS, tensors, strict=True) if name in self.wanted}
        return self.network(**inputs).logits.softmax(-1) @ self.to_relations


def _probe_pairs() -> pa.Table:
    parser = Parser(bundled_tagger())
    a, b, _ = zip(*varied_pairs(_PROBES, parser, 96, seed=0), strict=True)
    return Screen("door", evidence=()).texts(a, b, parser)


@torch.no_grad()
def _expected(checkpoint: Checkpoint, pairs: pa.Table, tokenised: Tokenised) -> np.ndarray:
    """From the checkpoint's own tokenizer and padding, so that ours are checked too."""
    texts = np.unique(np.concatenate([pairs[f"address_{side}"].to_numpy() for side in "ab"]))
    sides = texts[tokenised.a].tolist(), texts[tokenised.b].tolist()
    inputs = checkpoint.tokenizer(*sides, padding=True, truncation=True, max_length=MOST_TOKENS, return_tensors="pt")
    return (checkpoint.network(**inputs).logits.softmax(-1) @ _Probabilities(checkpoint).to_relations).numpy()


@contextmanager
def _quiet() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _write_graphs(checkpoint: Checkpoint, example: dict[str, np.ndarray], into: Path) -> dict[str, int]:
    """Returns how often each operator was fused."""
    onnxruntime()
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
    from onnxruntime.transformers.optimizer import optimize_model

    paths = {weights: str(into / name) for weights, name in GRAPHS.items()}
    axes = {name: {0: "pairs", 1: "length"} for name in INPUTS} | {"probabilities": {0: "pairs"}}
    # ONNX Runtime's fusion patterns were written for the tracing exporter's graphs.
    torch.onnx.export(
        _Probabilities(checkpoint).eval(),
        tuple(map(torch.from_numpy, example.values())),
        paths["fp32"],
        input_names=list(INPUTS),
        output_names=["probabilities"],
        dynamic_axes=axes,
        opset_version=17,
        dynamo=False,
    )
    config = checkpoint.network.config
    fused: Any = optimize_model(paths["fp32"], "bert", config.num_attention_heads, config.hidden_size, opt_level=0)
    fused.save_model_to_file(paths["fp32"])
    counts = {name: count for name, count in fused.get_fused_operator_statistics().items() if count}
    fused.convert_float_to_float16(keep_io_types=True)
    fused.save_model_to_file(paths["fp16"])
    # Activations are scaled block by block within a token, so a pair's score does not depend on its batch.
    quantiser = MatMulNBitsQuantizer(paths["fp32"], bits=8, block_size=128, is_symmetric=True, accuracy_level=4)
    quantiser.process()
    quantiser.model.save_model_to_file(paths["int8"])
    return counts


def export(settings: Settings) -> tuple[Path, dict[str, int], dict[str, float]]:
    """The folder, the fused operators, and each graph's greatest drift from PyTorch."""
    if settings.input is None:
        raise InputError("No checkpoint was given. Pass --input with a folder or a hub name.")
    output = model_output(settings.output)
    checkpoint, pairs = load_checkpoint(settings.input, settings.label_order), _probe_pairs()
    definition = checkpoint.tokenizer.backend_tokenizer.to_str().encode()
    tokenised = Tokenised(pairs, definition)
    expected, drifts = _expected(checkpoint, pairs, tokenised), {}
    with building_model(output) as fresh:
        with _quiet():
            fusions = _write_graphs(checkpoint, tokenised.feed(np.arange(4)), fresh)
        (fresh / "tokenizer.json").write_bytes(definition)
        Manifest(kind="transformers").write(fresh, bundled_tagger())
        for weights, tolerance in TOLERANCES.items():
            found = Predictor(Model.load(fresh, weights), Runtime(threads=torch.get_num_threads()))(pairs)
            drifts[weights] = float(abs(found - expected).max())
            if not drifts[weights] <= tolerance:
                raise InputError(
                    f"The {weights} graph drifts from PyTorch by {drifts[weights]:.3f}, past the limit of {tolerance}, "
                    "so nothing was written. Check the checkpoint's weights, or export another."
                )
    return output, fusions, drifts
