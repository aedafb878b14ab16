"""A PyTorch network as an ONNX graph."""

import logging
import warnings
from typing import Any

import onnx
import torch
from torch import nn


def export_graph(
    network: nn.Module, inputs: dict[str, torch.Tensor], outputs: list[str], dynamic_shapes: tuple[Any, ...]
) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=dynamic_shapes,
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # Stack traces, with the paths of the machine that trained it.
    return program.model_proto
