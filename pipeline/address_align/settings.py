"""Every setting, from defaults, a TOML file and flags."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from address_align.errors import InputError

DISTANCE_TOLERANCE = 1000.0
# Names vary more than numbers do, so above the door true pairs score lower.
_THRESHOLDS: dict[object, float] = {"door": 0.5, "building": 0.4, "site": 0.4}
EXTRA_COLUMNS = ("name_column", "longitude_column", "latitude_column", "within_column")
_OF_REFERENCE = {f"reference_{key}" for key in ("address_column", "id_column", *EXTRA_COLUMNS)}
_OF_RUN_AND_LINK = {
    "input", "output", "encoding", "sheet", "output_format", "address_column", "id_column", "column_prefix", "level",
    "threshold", "merge_equal_vague", "blocker", "neighbours", "model", "weights", "device", "batch_size",
    "actors_per_gpu", "gpu_memory_gib", "tensorrt_cache", "workers", "partition_rows", "ray_address", "engine",
    "synonyms", "distance_tolerance", *EXTRA_COLUMNS,
}  # fmt: skip
_OF_A_QUERY = {"result", "input", "output", "encoding", "sheet", "address_column", "model"}
READ_BY = {
    "run": _OF_RUN_AND_LINK
    | {"previous", "fresh", "overrides", "append", "upsert", "deleted_column", "max_retired", "nested", "learn"}
    | {"sources", "source_column"},
    "lookup": _OF_A_QUERY | {"column_prefix"},
    "forget": _OF_A_QUERY | {"ids", "dry_run"},
    "link": _OF_RUN_AND_LINK | _OF_REFERENCE | {"reference", "accept"},
    "parse": {
        "input",
        "output",
        "encoding",
        "sheet",
        "address_column",
        "column_prefix",
        "level",
        "model",
        "synonyms",
        "workers",
        "ray_address",
        "engine",
    },
}


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else list(value) if isinstance(value, tuple) else value


class SourceSettings(BaseModel):
    """Those in which one of several inputs may differ from the others."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    input: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    address_column: Annotated[list[str], BeforeValidator(_as_list)] = []
    id_column: str | None = None
    name_column: str | None = None
    longitude_column: str | None = None
    latitude_column: str | None = None


class Settings(BaseModel):
    """conf/default.toml explains each."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    format_version: Literal[1] = 1
    input: str | None = None
    output: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    output_format: Literal["csv", "xlsx"] | None = None
    address_column: list[str] = []
    id_column: str | None = None
    sources: dict[str, SourceSettings] = {}
    source_column: str | None = None
    column_prefix: str = ""
    name_column: str | None = None
    longitude_column: str | None = None
    latitude_column: str | None = None
    distance_tolerance: float = Field(default=DISTANCE_TOLERANCE, ge=10, le=100_000)
    within_column: list[str] = []
    synonyms: str | None = None
    previous: str | None = None
    fresh: bool = False
    append: bool = False
    upsert: bool = False
    deleted_column: str | None = None
    max_retired: float | None = Field(default=None, ge=0, le=1)
    result: str | None = None
    ids: str | None = None
    dry_run: bool = False
    overrides: str | None = None
    reference: str | None = None
    reference_address_column: list[str] = []
    reference_id_column: str | None = None
    reference_name_column: str | None = None
    reference_longitude_column: str | None = None
    reference_latitude_column: str | None = None
    reference_within_column: list[str] = []
    accept: Literal["same", "related"] = "same"
    level: Literal["door", "building", "site"] = "door"
    threshold: float = Field(default_factory=lambda given: _THRESHOLDS.get(given.get("level"), 1), gt=0, le=1)
    nested: bool = False
    learn: bool = True
    merge_equal_vague: bool = False
    blocker: Literal["faiss", "simhash", "both"] = "faiss"
    neighbours: int = Field(default=10, ge=1, le=100)
    model: str | None = None
    weights: Literal["fp32", "fp16", "int8"] = "fp32"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    batch_size: int | None = Field(default=None, ge=1, le=65_536)
    actors_per_gpu: int = Field(default=2, ge=1, le=64)
    gpu_memory_gib: float | None = Field(default=None, gt=0)
    tensorrt_cache: str | None = None
    workers: int | None = Field(default=None, ge=1)
    partition_rows: int = Field(default=50_000, ge=10)
    ray_address: str | None = None
    engine: Literal["auto", "local", "ray"] = "auto"
    a_column: str = "a"
    b_column: str = "b"
    label_column: str | None = None
    truth_column: str | None = None
    target_precision: float = Field(default=0.95, gt=0, le=1)
    teacher: str | None = None
    addresses: str | None = None
    from_scratch: bool = False
    epochs: int = Field(default=3, ge=1, le=1000)
    label_order: list[str] = []
    host: str = "127.0.0.1"
    allowed_host: list[str] = []
    port: int = Field(default=8000, ge=0, le=65_535)
    serve_workers: int | None = Field(default=None, ge=1, le=256)
    wait_ms: float = Field(default=8, ge=0, le=1000)
    worker_seconds: float = Field(default=15, gt=0)
    queue_pairs: int = Field(default=4000, ge=1000)
    cache_pairs: int = Field(default=100_000, ge=0)

    @property
    def levels(self) -> tuple[Literal["door", "building", "site"], ...]:
        return ("door", "building", "site") if self.nested else (self.level,)

    def above(self, level: str) -> "Settings":
        """For a nested run's buildings or sites. Their neighbours are mostly each other's too, so half are enough."""
        changed = {"level": level, "threshold": _THRESHOLDS[level], "neighbours": (self.neighbours + 1) // 2}
        return self.model_copy(update=changed | {"merge_equal_vague": False})

    @property
    def update_flag(self) -> str | None:
        """It is given if the input is only the rows that changed."""
        return "--append" if self.append else "--upsert" if self.upsert else None

    @field_validator(
        "address_column",
        "reference_address_column",
        "within_column",
        "reference_within_column",
        "allowed_host",
        mode="before",
    )
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return _as_list(value)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            "".encode(value or "utf-8")
        except LookupError:
            raise ValueError("it should name an encoding, such as gb18030, big5 or utf-16") from None
        return value

    @field_validator(
        "input", "output", "model", "teacher", "addresses", "previous", "overrides", "reference", "tensorrt_cache",
        "synonyms", "result", "ids", mode="before",
    )  # fmt: skip
    @classmethod
    def _path_as_text(cls, value: object) -> object:
        return str(value) if isinstance(value, Path) else value


def _validated(values: dict[str, Any], where: str) -> Settings:
    try:
        return Settings(**values)
    except ValidationError as error:
        problems = (problem for problem in error.errors() if problem["type"] != "default_factory_not_called")
        raise InputError("; ".join(map(_explain, problems)) + f"{where}.") from None


def _explain(problem: Any) -> str:
    is_of_source = problem["loc"][0] == "sources"
    key = ".".join(map(str, problem["loc"][: 3 if is_of_source else 1]))
    known = SourceSettings.model_fields if is_of_source else Settings.model_fields
    if problem["type"] != "extra_forbidden":
        wanted = problem["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
        return f"Setting {key} is {problem['input']!r}, but {wanted}"
    close = difflib.get_close_matches(str(problem["loc"][-1]), known, n=1)
    mend = f"did you mean {close[0]!r}?" if close else f"the settings are {', '.join(known)}"
    return f"Unknown setting {key!r} ({mend})"


def settings_of(command: str, config: str | Path | None, given: dict[str, Any]) -> Settings:
    """A config file may serve several commands, but a keyword that would do nothing is a mistake."""
    settings = load_settings(config, **given)
    read = READ_BY[command] | {"format_version"}
    if unread := [key for key, value in given.items() if value is not None and key not in read]:
        raise InputError(f"The setting {unread[0]} is for another command than align {command}. Leave it out.")
    return settings


def load_settings(config: str | Path | None = None, /, **given: Any) -> Settings:
    """The config file's settings, overruled by those given. None means not given."""
    values = {}
    if config is not None:
        try:
            values = tomllib.loads(Path(config).read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"Cannot read the config {config}: {error.strerror}. Check its path.") from None
        except ValueError as error:
            raise InputError(f"The config {config} is not TOML in UTF-8: {error}.") from None
        _validated(values, f" in {config}")
    given = {
        key: value for key, value in given.items() if value is not None and not (isinstance(value, tuple) and not value)
    }
    # Either of these flags wins over the other's key in the file.
    values = values | {"previous": None, "fresh": False} if given.keys() & {"previous", "fresh"} else values
    settings = _validated(values | given, "")
    if settings.fresh and settings.previous is not None:
        raise InputError("--previous carries ids on, and --fresh starts new ones. Give only one of them.")
    if settings.nested and settings.level != "door":
        raise InputError(f"--nested gives all three levels, from the door up. Leave out --level {settings.level}.")
    if settings.append and settings.upsert:
        raise InputError("--append keeps a row's earlier address, and --upsert replaces it. Give only one of them.")
    if settings.fresh and settings.update_flag:
        raise InputError(
            f"{settings.update_flag} adds to the previous result, and --fresh forgets it. Give only one of them."
        )
    if settings.deleted_column and not settings.upsert:
        raise InputError("--deleted-column removes rows of the previous result. Pass --upsert too.")
    if settings.engine == "local" and settings.device == "cuda":
        raise InputError("--engine local runs on the CPU alone. Leave it out, or leave out --device cuda.")
    return settings
