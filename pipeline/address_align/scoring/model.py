"""A model folder. docs/models.md describes its files."""

import json
import zlib
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from address_align.errors import InputError
from address_align.scoring.lexicon import Lexicon

BUNDLED = Path(__file__).parent / "bundled"
FORMAT_VERSION = 1
RELATIONS = ("same", "related", "different")
GRAPHS = {"fp32": "model.onnx", "fp16": "model.fp16.onnx", "int8": "model.int8.onnx"}
WEIGHTS = "weights.safetensors"
_VOCABULARIES = {"characters": "bigrams.zlib", "transformers": "tokenizer.json"}


class Manifest(BaseModel):
    """model.json. A `characters` model comes from `align train`, and a `transformers` one from `align export`."""

    format_version: int = FORMAT_VERSION
    kind: Literal["characters", "transformers"]
    checksums: dict[str, str] = {}
    characters: str = ""
    width: int = 0
    layers: int = 0

    def write(self, folder: Path) -> None:
        """Last, since it vouches for the folder's other files."""
        names = [name for name in (*GRAPHS.values(), *_VOCABULARIES.values(), WEIGHTS) if (folder / name).exists()]
        whole = self.model_copy(update={"checksums": {name: _checksum((folder / name).read_bytes()) for name in names}})
        (folder / "model.json").write_text(whole.model_dump_json(indent=2) + "\n", encoding="utf-8")


def _checksum(content: bytes) -> str:
    return sha256(content).hexdigest()


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"{folder} is not a whole model folder: {cause}. Copy it again, or make it anew.")


def read_manifest(folder: Path) -> Manifest:
    try:
        fields = json.loads((folder / "model.json").read_text(encoding="utf-8"))
        if fields["format_version"] > FORMAT_VERSION:
            raise InputError(f"The model in {folder} needs a newer address-align. Upgrade, or leave out --model.")
        return Manifest.model_validate(fields)
    except OSError:
        raise _damaged(folder, "it has no model.json") from None
    except (ValueError, KeyError, TypeError, ValidationError):
        raise _damaged(folder, "its model.json is damaged") from None


def _read(folder: Path, manifest: Manifest, name: str) -> bytes:
    if not (folder / name).is_file():
        raise _damaged(folder, f"it has no {name}")
    content = (folder / name).read_bytes()
    if _checksum(content) != manifest.checksums.get(name):
        raise _damaged(folder, f"its {name} is damaged")
    return content


@dataclass(frozen=True, eq=False)
class Model:
    """Held as bytes, so that it reaches a cluster's workers without a shared disk."""

    folder: Path
    manifest: Manifest
    graph: bytes
    vocabulary: bytes

    @classmethod
    def load(cls, folder: str | Path | None = None, weights: str = "fp32") -> "Model":
        path = BUNDLED if folder is None else Path(folder).expanduser()
        manifest = read_manifest(path)
        if weights != "fp32" and GRAPHS[weights] not in manifest.checksums:
            raise InputError(f"The model in {path} has no {weights} weights. Leave out --weights.")
        return cls(path, manifest, *(_read(path, manifest, n) for n in (GRAPHS[weights], _VOCABULARIES[manifest.kind])))

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.manifest.characters, zlib.decompress(self.vocabulary))

    @property
    def fingerprint(self) -> str:
        return _checksum(self.graph + self.vocabulary + self.manifest.characters.encode())[:16]

    def trainable_weights(self) -> bytes:
        if self.manifest.kind != "characters":
            raise InputError(f"{self.folder} is an exported model, which cannot be fine-tuned. Pass it as --teacher.")
        return _read(self.folder, self.manifest, WEIGHTS)


def write_lexicon(folder: Path, lexicon: Lexicon) -> None:
    (folder / _VOCABULARIES["characters"]).write_bytes(zlib.compress(lexicon.grades, 9))
