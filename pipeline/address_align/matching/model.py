"""A model folder. docs/formats.md describes its files."""

import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Literal

import pyarrow as pa
from pydantic import BaseModel, ValidationError

from address_align.errors import InputError
from address_align.matching.lexicon import Lexicon
from address_align.matching.screen import Screen
from address_align.parsing.parser import Parser
from address_align.parsing.schema import PARSER_VERSION, MatchLevel
from address_align.parsing.synonyms import NO_SYNONYMS, Synonyms
from address_align.settings import DISTANCE_TOLERANCE

BUNDLED = Path(__file__).parent / "bundled"
FORMAT_VERSION = 3
GRAPHS = {"fp32": "model.onnx", "fp16": "model.fp16.onnx", "int8": "model.int8.onnx"}
WEIGHTS = "weights.safetensors"
TAGGER = "tagger.onnx"
_VOCABULARIES = {"levels": "bigrams.zlib", "characters": "bigrams.zlib", "transformers": "tokenizer.json"}


class Manifest(BaseModel):
    """model.json. A `levels` model comes from `align train`, and a `transformers` one from `align export`.

    In formats 1 and 2, `align train` made `characters` models. Those read an address only down to its building.
    """

    format_version: int = FORMAT_VERSION
    kind: Literal["levels", "characters", "transformers"]
    parser_version: int = 1  # Format 1 does not name it.
    checksums: dict[str, str] = {}
    characters: str = ""
    width: int = 0
    layers: int = 0
    evidence: tuple[str, ...] = ()  # what the graph reads beside the two texts, in its order

    def write(self, folder: Path, tagger: bytes) -> None:
        """Last, since it vouches for the folder's other files."""
        (folder / TAGGER).write_bytes(tagger)
        files = [folder / name for name in (*GRAPHS.values(), *_VOCABULARIES.values(), WEIGHTS, TAGGER)]
        checksums = {file.name: _checksum(file.read_bytes()) for file in files if file.exists()}
        whole = self.model_copy(update={"checksums": checksums, "parser_version": PARSER_VERSION})
        (folder / "model.json").write_text(whole.model_dump_json(indent=2) + "\n", encoding="utf-8")


def _checksum(content: bytes) -> str:
    return sha256(content).hexdigest()


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"{folder} is not a whole model folder: {cause}. Copy it again, or make it anew.")


def read_manifest(folder: Path) -> Manifest:
    try:
        fields = json.loads((folder / "model.json").read_text(encoding="utf-8"))
        if fields["format_version"] > FORMAT_VERSION or fields.get("parser_version", 1) > PARSER_VERSION:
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


def bundled_tagger() -> bytes:
    return _read(BUNDLED, read_manifest(BUNDLED), TAGGER)


@dataclass(frozen=True, eq=False)
class Model:
    """Held as bytes, so that it reaches a cluster's workers without a shared disk."""

    folder: Path
    manifest: Manifest
    graph: bytes
    vocabulary: bytes
    tagger: bytes
    synonyms: Synonyms = NO_SYNONYMS  # the user's own, which are no part of a model folder

    @classmethod
    def load(cls, folder: str | Path | None = None, weights: str = "fp32") -> "Model":
        path = BUNDLED if folder is None else Path(folder).expanduser()
        manifest = read_manifest(path)
        if weights != "fp32" and GRAPHS[weights] not in manifest.checksums:
            raise InputError(f"The model in {path} has no {weights} weights. Leave out --weights.")
        graph = _read(path, manifest, GRAPHS[weights])
        vocabulary = _read(path, manifest, _VOCABULARIES[manifest.kind])
        tagger = bundled_tagger() if manifest.format_version == 1 else _read(path, manifest, TAGGER)
        return cls(path, manifest, graph, vocabulary, tagger)

    @property
    def parser(self) -> Parser:
        return Parser(self.tagger, synonyms=self.synonyms)

    def screen(self, level: MatchLevel, tolerance: float = DISTANCE_TOLERANCE) -> Screen:
        return Screen(level, self.manifest.evidence, tolerance, reads_whole=self.manifest.kind == "levels")

    def screened(self, a: Iterable[str | None], b: Iterable[str | None], level: MatchLevel) -> pa.Table:
        """Pairs of addresses as typed, ready for this model's Scorer."""
        return self.screen(level).texts(a, b, self.parser)

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.manifest.characters, zlib.decompress(self.vocabulary))

    @cached_property
    def fingerprint(self) -> str:
        return _checksum(self.graph + self.vocabulary + self.tagger + self.manifest.characters.encode())[:16]

    def trainable_weights(self) -> bytes:
        if self.manifest.kind == "transformers":
            raise InputError(f"{self.folder} is an exported model, which cannot be fine-tuned. Pass it as --teacher.")
        return _read(self.folder, self.manifest, WEIGHTS)


def write_lexicon(folder: Path, lexicon: Lexicon) -> None:
    (folder / _VOCABULARIES["levels"]).write_bytes(zlib.compress(lexicon.grades, 9))
