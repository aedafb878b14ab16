"""The `align` command. Each command imports what it needs, so that help and usage errors are quick."""

import errno
import io
import os
import signal
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from address_align.errors import AlignError, InputError

_INPUT = "A Parquet, ORC, CSV, JSON Lines or xlsx file, a folder, a glob or an s3:// URI."
_NAME_TABLES = ("input", "reference", "overrides", "synonyms", "ids", "addresses")
_OPTIONS = {
    "input": click.option("--input", metavar="PATH", help=_INPUT),
    "output": click.option("--output", metavar="DIR", help="The result folder.  [default: <input name>.aligned]"),
    "encoding": click.option("--encoding", metavar="NAME", help="Of a CSV or JSON Lines file.  [default: detected]"),
    "sheet": click.option("--sheet", metavar="NAME", help="Of a workbook.  [default: the one with addresses]"),
    "output_format": click.option(
        "--output-format", type=click.Choice(["csv", "xlsx"]), help="Also write the rows as a file for Excel."
    ),
    "id_column": click.option("--id-column", metavar="NAME", help="A column of unique integers or strings."),
    "level": click.option(
        "--level", type=click.Choice(["door", "building", "site"]), help="What counts as one place.  [default: door]"
    ),
    "threshold": click.option(
        "--threshold", type=float, metavar="P", help="The least score that is `same`.  [default: 0.5 at door, else 0.4]"
    ),
    "model": click.option("--model", metavar="DIR", help="A model folder.  [default: the bundled model]"),
    "weights": click.option(
        "--weights",
        type=click.Choice(["fp32", "fp16", "int8"]),
        help="Which graph of the model.  [default: fp32]",
    ),
    "address_column": click.option(
        "--address-column", metavar="NAME", multiple=True, help="Repeat it to join columns.  [default: found by name]"
    ),
    "blocker": click.option(
        "--blocker", type=click.Choice(["faiss", "simhash", "both"]), help="How candidates are found.  [default: faiss]"
    ),
    "a_column": click.option("--a-column", metavar="NAME", help="The first address of each pair.  [default: a]"),
    "b_column": click.option("--b-column", metavar="NAME", help="The second address of each pair.  [default: b]"),
    "label_column": click.option(
        "--label-column", metavar="NAME", help="same, related and different, or 1 and 0.  [default: label or relation]"
    ),
    "device": click.option(
        "--device",
        type=click.Choice(["auto", "cpu", "cuda"]),
        help="auto takes the GPUs that Ray sees.  [default: auto]",
    ),
    "ray_address": click.option(
        "--ray-address", metavar="ADDRESS", help="Join this Ray cluster instead of starting one."
    ),
    "engine": click.option(
        "--engine",
        type=click.Choice(["auto", "local", "ray"]),
        help="auto runs a small table in this process, and any other on Ray Data.  [default: auto]",
    ),
    "column_prefix": click.option("--column-prefix", metavar="TEXT", help="Goes before the name of each added column."),
    "name_column": click.option(
        "--name-column", metavar="NAME", help="A shop's or a site's name. An entity is then that thing at its place."
    ),
    "longitude_column": click.option("--longitude-column", metavar="NAME", help="In degrees."),
    "latitude_column": click.option("--latitude-column", metavar="NAME", help="In degrees."),
    "distance_tolerance": click.option(
        "--distance-tolerance", type=float, metavar="METRES", help="More counts against a match.  [default: 1000]"
    ),
    "within_column": click.option(
        "--within-column", metavar="NAME", multiple=True, help="Rows merge only when it is equal. It may be repeated."
    ),
    "synonyms": click.option(
        "--synonyms", metavar="FILE", help="Names that mean one place: columns name, same_as and perhaps city."
    ),
    "result": click.option("--result", metavar="DIR", help="A result of align run."),
    "config": click.option("--config", metavar="FILE", help="A TOML file of settings. Flags win over it."),
}
_EXTRAS = {
    "train": ("torch", "transformers", "onnx", "onnxscript"),
    "serve": ("fastapi", "uvicorn", "httptools", "cachetools", "prometheus_client"),
}
_READING = ("encoding", "sheet")
_RUNNING = ("engine", "ray_address")
_EXTRA_COLUMNS = ("name_column", "longitude_column", "latitude_column", "distance_tolerance", "within_column")
_DECISION = ("level", "threshold", "model", "weights", "synonyms")


def _options(*names: str) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for name in reversed(names):
            command = _OPTIONS[name](command)
        return command

    return decorate


def _show(lines: dict[str, str]) -> None:
    width = max(map(len, lines)) + 1
    click.echo("\n".join(f"{name:<{width}} {value}" for name, value in lines.items()))


def _quietly(job: Callable[..., Any], *arguments: Any, **flags: Any) -> Any:
    """Ray prints pages about each lost worker to stdout, which is for the summary."""
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
        return job(*arguments, **flags)


def _need_extra(extra: str) -> None:
    if missing := [name for name in _EXTRAS[extra] if not find_spec(name)]:
        raise InputError(f'This command needs {missing[0]}. In a clone of address-align, run: pip install ".[{extra}]"')


class _Command(click.Command):
    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        """Click keeps only the last value of a flag, and says nothing."""
        values, _, given = self.make_parser(context).parse_args(list(arguments))
        for option, count in Counter(given).items():
            if count > 1 and isinstance(option, click.Option) and not option.multiple and not option.is_flag:
                said = f"{option.opts[0]} was given {count} times"
                if option.name in _NAME_TABLES:
                    raise InputError(f"{said}, but takes one path. For several files, give a folder or a glob.")
                click.echo(f"Warning: {said}. Only the last counts: {values[str(option.name)]}", err=True)
        return super().parse_args(context, arguments)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="address-align")
def align() -> None:
    """Find which rows of a table of Chinese addresses are one place."""


align.command_class = _Command


@align.command()
@click.option("--input", metavar="PATH", multiple=True, help=f"{_INPUT} Repeat it for several sources.")
@_options("output", "address_column", "id_column", *_EXTRA_COLUMNS)
@click.option("--nested", is_flag=True, default=None, help="Also give each row the ids of its building and its site.")
@click.option("--learn/--no-learn", default=None, help="Let rows fill each other's gaps.  [default: learn]")
@click.option("--previous", metavar="DIR", help="The result whose ids go on.  [default: the one in --output]")
@click.option("--fresh", is_flag=True, default=None, help="Start with new ids.")
@click.option("--append", is_flag=True, default=None, help="The input is only the new rows. No id is retired.")
@click.option("--upsert", is_flag=True, default=None, help="The input is only the rows that changed, by --id-column.")
@click.option("--deleted-column", metavar="NAME", help="With --upsert: it is true for a row to remove.")
@click.option("--max-retired", type=float, metavar="SHARE", help="Refuse a run that would retire more of the ids.")
@click.option("--overrides", metavar="FILE", help="Pairs that a person has ruled on: columns a, b and relation.")
@_options("blocker", *_DECISION, "device", *_RUNNING, "column_prefix", "output_format", *_READING, "config")
def run(input: tuple[str, ...], **flags: Any) -> None:
    """Give every row the id of the place that it names."""
    from address_align.api import dedupe_paths

    click.echo(_quietly(dedupe_paths, input, **flags))


@align.command()
@_options("input")
@click.option("--reference", metavar="PATH", help="The table to link to.")
@_options("output", "address_column", "id_column", *_EXTRA_COLUMNS)
@click.option("--reference-address-column", metavar="NAME", multiple=True, help="[default: as --address-column]")
@click.option("--reference-id-column", metavar="NAME", help="[default: as --id-column, or else the row's position]")
@click.option("--reference-name-column", metavar="NAME", help="[default: as --name-column]")
@click.option("--reference-longitude-column", metavar="NAME", help="[default: as --longitude-column]")
@click.option("--reference-latitude-column", metavar="NAME", help="[default: as --latitude-column]")
@click.option("--reference-within-column", metavar="NAME", multiple=True, help="[default: as --within-column]")
@click.option(
    "--accept", type=click.Choice(["same", "related"]), help="related also takes a containing place.  [default: same]"
)
@_options("blocker", *_DECISION, "device", *_RUNNING, "column_prefix", "output_format", *_READING, "config")
def link(**flags: Any) -> None:
    """Give every row the best row of a reference table, or none."""
    from address_align.api import link

    click.echo(_quietly(link, None, **flags))


@align.command()
@click.argument("address", required=False)
@_options("result", "input")
@click.option("--output", metavar="FILE", help="For --input: the Parquet, CSV or xlsx file to write.")
@_options("address_column", "column_prefix", "model", *_READING, "config")
def lookup(address: str | None, config: str | None, **flags: Any) -> None:
    """Say which entity of a result an address is."""
    from address_align.api import look_up_address, look_up_file

    if address is None:
        rows, output = look_up_file(config, flags)
        click.echo(f"{rows:,} rows written to {output}")
    elif "entity_id" in (answer := look_up_address(address, config, flags)):
        _show(answer)
    else:
        click.echo(f"No entity fits: the address is {answer.pop('lookup_status')}.")
        if answer:  # Its building or its site is known.
            _show(answer)


@align.command()
@_options("result", "input")
@click.option("--ids", metavar="PATH", help="A table of row ids, in place of --input. Other rows at their doors stay.")
@click.option("--dry-run", is_flag=True, default=None, help="Say what would go, and change nothing.")
@click.option("--output", metavar="DIR", help="Where the result without them goes.  [default: in its place]")
@_options("address_column", "model", *_READING, "config")
def forget(config: str | None, **flags: Any) -> None:
    """Remove addresses from a result, in all their spellings, or remove rows by their ids."""
    from address_align.api import forget_file

    click.echo(forget_file(config, flags))


@align.command()
@click.argument("result", metavar="DIR")
def report(result: str) -> None:
    """Write a result's report.html again."""
    from address_align.api import write_report

    click.echo(write_report(result))


@align.command()
@_options("input")
@click.option("--output", metavar="FILE", help="The Parquet file to write.")
@_options("a_column", "b_column", *_DECISION, "device", *_RUNNING, "column_prefix", *_READING, "config")
def score(config: str | None, **flags: Any) -> None:
    """Add a score and a relation to each pair of addresses."""
    from address_align.commands.single_rows import run_score
    from address_align.settings import load_settings

    settings = load_settings(config, **flags)
    counts = _quietly(run_score, settings)
    relations = ", ".join(f"{count:,} {relation}" for relation, count in counts.items())
    click.echo(f"{sum(counts.values()):,} pairs ({relations}) written to {settings.output}")


@align.command()
@_options("input")
@click.option("--output", metavar="FILE", help="The Parquet, CSV or xlsx file to write.")
@_options("address_column", "level", "model", "synonyms", *_RUNNING, "column_prefix", *_READING, "config")
def parse(config: str | None, **flags: Any) -> None:
    """Give every row the parts of its address, and a standard address."""
    from address_align.api import parse_file

    rows, output = _quietly(parse_file, config, flags)
    click.echo(f"{rows:,} rows written to {output}")


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


@align.command()
@click.argument("addresses", nargs=2, metavar="ADDRESS ADDRESS")
@_options(*_DECISION, "config")
def compare(addresses: tuple[str, str], **flags: Any) -> None:
    """Show how two addresses are read, and whether they are one place."""
    from address_align.comparison import compare
    from address_align.matching.evidence import in_words
    from address_align.parsing.schema import PARTS

    found = compare(*addresses, **flags)
    width = max(_width(value) for name, value in found.a.items() if name != "standard_address")
    for name in ("address", "status", *PARTS, "remainder"):
        if name in found.a or name in found.b:
            a, b = found.a.get(name, "-"), found.b.get(name, "-")
            click.echo(f"{name:<14} {a}{' ' * (width - _width(a))}  {b}")
    click.echo(f"\n{'score':<14} {found.score:.3f}\n{'relation':<14} {found.relation}")
    click.echo(f"{'reason':<14} {found.reason} ({found.decided_by})")
    for number, phrase in enumerate(in_words(found.evidence, found.how_common).split("; ")):
        click.echo(f"{'' if number else 'evidence':<14} {phrase}")


@align.command("eval")
@click.option("--input", metavar="PATH", help="Labelled pairs, a spot check, or a table with --truth-column.")
@click.option("--truth-column", metavar="NAME", help="Rows of one place have one value here.")
@click.option("--target-precision", type=float, metavar="P", help="Find the threshold that gives it.  [default: 0.95]")
@click.option("--output", metavar="FILE", help="The Parquet file of errors.  [default: <input name>.errors.parquet]")
@_options("address_column", *_EXTRA_COLUMNS, "a_column", "b_column", "label_column", "blocker", *_DECISION)
@_options("device", "engine", *_READING, "config")
def evaluate(config: str | None, **flags: Any) -> None:
    """Measure a run against labels, and show where pairs were lost."""
    from address_align.commands.sources import open_source
    from address_align.evaluation.estimates import estimates_of, is_spot_check
    from address_align.evaluation.evaluate import evaluate
    from address_align.settings import load_settings

    settings = load_settings(config, **flags)
    source = open_source(settings.input, settings)
    if is_spot_check(source):
        _show({sample.replace("_", " "): own.in_words(sample) for sample, own in estimates_of(source).items()})
        return
    found, errors = _quietly(evaluate, source, settings)
    _show(found.in_words(settings.target_precision) | {"errors": f"{len(found.errors):,} in {errors}"})


@align.command()
@click.option("--input", metavar="PATH", help="Labelled pairs.")
@click.option("--addresses", metavar="PATH", help="Unlabelled addresses, from which pairs are generated.")
@click.option("--output", metavar="DIR", help="A new folder for the model.")
@click.option("--model", metavar="DIR", help="The model to start from.  [default: the bundled model]")
@click.option("--from-scratch", is_flag=True, default=None, help="Start from nothing: use no data but yours.")
@click.option("--teacher", metavar="DIR", help="A model folder to distil.")
@click.option("--epochs", type=int, metavar="N", help="Passes over the pairs.  [default: 3]")
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), help="auto takes a GPU.  [default: auto]")
@_options(
    "address_column", "a_column", "b_column", "label_column", "level", "threshold", "weights", *_READING, "config"
)
def train(config: str | None, **flags: Any) -> None:
    """Train a model on your own pairs or addresses, for --model."""
    _need_extra("train")
    from address_align.settings import load_settings
    from address_align.training.fine_tuning import train

    done = train(load_settings(config, **flags))
    lines = {"held out": f"{done.held_out:,} {done.labels} pairs", "": "before  after"}
    for name, after in done.after.items():
        lines[name] = (f"{done.before[name]:.3f}" if done.before else "    -") + f"   {after:.3f}"
    _show(lines | {"model": str(done.folder)})
    if done.warning:
        click.echo(f"Warning: {done.warning}", err=True)


@align.command()
@click.option("--input", metavar="CHECKPOINT", help="A Hugging Face folder or hub name, or a ModelScope MGeo folder.")
@click.option("--output", metavar="DIR", help="A new folder for the model.")
@click.option("--label-order", metavar="LIST", help="Each output's relation, such as different,related,same.")
@_options("config")
def export(config: str | None, label_order: str | None, **flags: Any) -> None:
    """Turn a pair classifier's checkpoint into a folder for --model."""
    _need_extra("train")
    from address_align.settings import load_settings
    from address_align.training.exporting import export

    settings = load_settings(config, label_order=label_order.split(",") if label_order else None, **flags)
    folder, fusions, drifts = export(settings)
    lines = {weights: f"within {drift:.5f} of PyTorch" for weights, drift in drifts.items()}
    fused = ", ".join(f"{count} {operator}" for operator, count in fusions.items())
    _show(lines | {"fused": fused or "nothing", "model": str(folder)})


@align.command()
@click.option("--host", metavar="HOST", help="The address to listen on.  [default: 127.0.0.1]")
@click.option("--allowed-host", metavar="NAME", multiple=True, help="A name by which clients ask for --result.")
@click.option("--port", type=int, metavar="N", help="0 takes a free one.  [default: 8000]")
@click.option(
    "--result", metavar="DIR", help="A result of align run, or a folder of dated ones, for the report and /lookup."
)
@_options(*_DECISION, "config")
def serve(config: str | None, **flags: Any) -> None:
    """Score pairs of addresses over HTTP, and look addresses up in a result."""
    _need_extra("serve")
    from address_align.serving.server import serve
    from address_align.settings import load_settings

    serve(load_settings(config, **flags))


def _fail(message: object, code: int) -> None:
    click.echo(f"Error: {' '.join(str(message).split())}", err=True)
    sys.exit(code)


class _Stopped(BaseException):
    """Not a KeyboardInterrupt, which click would turn into its own message."""


def _stop(*_: object) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # A second signal would cut the clean-up short.
        signal.signal(number, signal.SIG_IGN)
    raise _Stopped


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A scheduler's locale may not have Chinese.
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGINT, _stop)
    signal.signal(signal.SIGTERM, _stop)
    try:
        align(arguments)
    except _Stopped:
        _fail("Stopped by a signal. Any earlier result is unharmed; the same command goes on from finished stages.", 1)
    except InputError as error:
        _fail(error, 2)
    except (AlignError, OSError) as error:
        if os.environ.get("ALIGN_TRACEBACK"):
            raise
        full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        _fail("The disk is full. Free some space; the same command goes on from finished stages." if full else error, 1)
