"""A model folder, and one ONNX Runtime session on it."""

import json
import os
import zlib
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from address_align.arrays import mix
from address_align.errors import InputError
from address_align.scoring.encoding import Encoded
from address_align.scoring.lexicon import Lexicon
from address_align.scoring.screen import unpack_agreement

BUNDLED = Path(__file__).parent / "bundled"
FORMAT_VERSION = 1
# A CPU is fastest while a batch fits its cache; a GPU needs large batches to be kept busy.
_BATCH_SIZES = {"cpu": 64, "cuda": 4096}


@dataclass(frozen=True)
class Model:
    """Held as bytes, so that it reaches a cluster's workers without a shared disk."""

    folder: Path
    graph: bytes
    lexicon: Lexicon

    @classmethod
    def load(cls, folder: str | Path | None = None) -> "Model":
        path = BUNDLED if folder is None else Path(folder).expanduser()
        try:
            manifest = json.loads((path / "model.json").read_text(encoding="utf-8"))
            if manifest["format_version"] > FORMAT_VERSION:
                raise InputError(f"The model in {path} needs a newer address-align. Upgrade, or leave out --model.")
            lexicon = Lexicon(manifest["characters"], zlib.decompress((path / "bigrams.zlib").read_bytes()))
            return cls(path, (path / "model.onnx").read_bytes(), lexicon)
        except (OSError, ValueError, KeyError, TypeError, zlib.error) as error:
            raise InputError(
                f"{path} is not a whole model folder ({type(error).__name__}: {error}). "
                "Give --model a folder with model.json, model.onnx and bigrams.zlib."
            ) from None

    @property
    def fingerprint(self) -> str:
        return sha256(self.graph + self.lexicon.characters.encode() + self.lexicon.grades).hexdigest()[:16]


def write_manifest(folder: Path, lexicon: Lexicon) -> None:
    (folder / "bigrams.zlib").write_bytes(zlib.compress(lexicon.grades, 9))
    manifest = {"format_version": FORMAT_VERSION, "characters": lexicon.characters}
    (folder / "model.json").write_text(json.dumps(manifest, ensure_ascii=False) + "\n", encoding="utf-8")


def open_session(model: Model, device: str) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read on import.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Ray gives each actor one core.
    options.log_severity_level = 4
    onnxruntime.set_default_logger_severity(4)
    provider = "CUDAExecutionProvider" if device == "cuda" else "CPUExecutionProvider"
    if device == "cuda":
        onnxruntime.preload_dlls()
    try:
        session = onnxruntime.InferenceSession(model.graph, options, providers=[provider])
    except Exception as error:  # Its exceptions share no narrower base.
        raise InputError(f"ONNX Runtime cannot load {model.folder / 'model.onnx'} ({error}). Copy it again.") from None
    # Asked for CUDA and unable to start it, a session takes the CPU without raising.
    if session.get_providers()[0] != provider:
        raise InputError(
            "ONNX Runtime cannot start CUDA. Install the cuda extra and a CUDA 12 driver, or pass --device cpu."
        )
    session.disable_fallback()
    return session


class Predictor:
    def __init__(self, model: Model, device: str = "cpu", batch_size: int | None = None) -> None:
        self.session, self.lexicon = open_session(model, device), model.lexicon
        self.batch_size = batch_size or _BATCH_SIZES[device]

    def __call__(self, pairs: pa.Table) -> np.ndarray:
        """The probabilities of same, related and different. Pairs that differ only in their door are run once."""
        encoded, agreement = Encoded(pairs, self.lexicon), unpack_agreement(pairs).astype(np.int32)
        inputs = mix(encoded.a, encoded.b, pairs["agreement"].to_numpy())
        _, distinct, index = np.unique(inputs, return_index=True, return_inverse=True)
        probabilities = np.zeros((len(pairs), 3))
        for rows in encoded.batches(distinct, self.batch_size):
            if len(rows) == 1:  # A lone row takes another matrix kernel, which rounds differently.
                rows = rows.repeat(2)
            feed = {"tokens": encoded.tokens(rows).astype(np.int32), "agreement": agreement[rows]}
            (probabilities[rows],) = self.session.run(None, feed)
        return probabilities[distinct[index]]
