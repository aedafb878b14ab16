"""The one place that imports ONNX Runtime, which reads its telemetry switch on import."""

import os
from typing import Any


def onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    return onnxruntime
