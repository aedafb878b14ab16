"""The one place that imports ONNX Runtime, which reads its telemetry switch on import."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

# Gives the result for each batch, in their order. With a GPU, the batches run in another process.
RunBatches = Callable[[Iterable[Any]], Iterator[Any]]


def onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    return onnxruntime
