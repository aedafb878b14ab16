"""The `align` command. Each command imports what it needs, so that help and usage errors are quick."""

import os
import signal
import sys
import unicodedata
from collections.abc import Callable
from typing import Any

import click

from address_align.errors import AlignError, InputError

_OPTIONS = {
    "input": click.option("--input", metavar="PATH", help="A Parquet file, a folder of them, or a glob."),
    "level": click.option(
        "--level", type=click.Choice(["door", "building"]), help="What counts as one place.  [default: door]"
    ),
    "threshold": click.option(
        "--threshold", type=float, metavar="P", help="The least score that is `same`.  [default: 0.5]"
    ),
    "model": click.option("--model", metavar="DIR", help="A model folder.  [default: the bundled model]"),
    "device": click.option(
        "--device",
        type=click.Choice(["auto", "cpu", "cuda"]),
        help="auto takes the GPUs that Ray sees.  [default: auto]",
    ),
    "ray_address": click.option(
        "--ray-address", metavar="ADDRESS", help="Join this Ray cluster instead of starting one."
    ),
    "column_prefix": click.option("--column-prefix", metavar="TEXT", help="Goes before the name of each added column."),
    "config": click.option("--config", metavar="FILE", help="A TOML file of settings. Flags win over it."),
}


def _options(*names: str) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for name in reversed(names):
            command = _OPTIONS[name](command)
        return command

    return decorate


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="address-align")
def align() -> None:
    """Find which rows of a table of Chinese addresses are one place."""


@align.command()
@_options("input")
@click.option("--output", metavar="DIR", help="The result folder.  [default: <input name>.aligned]")
@click.option(
    "--address-column", metavar="NAME", multiple=True, help="Repeat it to join columns.  [default: found by name]"
)
@click.option("--id-column", metavar="NAME", help="A column of unique integers or strings.")
@click.option(
    "--blocker", type=click.Choice(["faiss", "simhash", "both"]), help="How candidates are found.  [default: faiss]"
)
@_options("level", "threshold", "model", "device", "ray_address", "column_prefix", "config")
def run(**flags: Any) -> None:
    """Give every row the id of the place that it names."""
    from address_align.api import dedupe

    result = dedupe(None, **flags)
    facts = result.run
    rows, entities, level = facts["rows"], facts["entities"], facts["settings"]["level"]
    lines = {
        "rows": f"{rows:,}",
        "entities": f"{entities:,} at {level} level; the largest has {facts['largest_entity']:,} rows",
        "duplicates": f"{rows - entities:,} ({(rows - entities) / max(rows, 1):.1%} of rows)",
        "not matched": ", ".join(f"{n:,} {status}" for status, n in facts["statuses"].items() if status != "ok"),
        "time": f"{facts['seconds']:.1f} s, scored on {facts['device']['scoring']}",
        "result": str(result.path),
    }
    click.echo("\n".join(f"{name:<12} {value}" for name, value in lines.items()))


@align.command()
@_options("input")
@click.option("--output", metavar="FILE", help="The Parquet file to write.")
@click.option("--a-column", metavar="NAME", help="The first address of each pair.  [default: a]")
@click.option("--b-column", metavar="NAME", help="The second address of each pair.  [default: b]")
@_options("level", "threshold", "model", "device", "ray_address", "column_prefix", "config")
def score(config: str | None, **flags: Any) -> None:
    """Add a score and a relation to each pair of addresses."""
    from address_align.api import score_file
    from address_align.settings import load_settings

    settings = load_settings(config, **flags)
    counts = score_file(settings)
    relations = ", ".join(f"{count:,} {relation}" for relation, count in counts.items())
    click.echo(f"{sum(counts.values()):,} pairs ({relations}) written to {settings.output}")


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


@align.command()
@click.argument("addresses", nargs=2, metavar="ADDRESS ADDRESS")
@_options("level", "threshold", "model", "config")
def compare(addresses: tuple[str, str], **flags: Any) -> None:
    """Show how two addresses are read, and whether they are one place."""
    from address_align.address.places import SHOWN_COLUMNS
    from address_align.comparison import compare

    found = compare(*addresses, **flags)
    width = max(map(_width, found.a.values()))
    for name in ("address", "status", *SHOWN_COLUMNS):
        if name in found.a or name in found.b:
            a, b = found.a.get(name, "-"), found.b.get(name, "-")
            click.echo(f"{name:<14} {a}{' ' * (width - _width(a))}  {b}")
    click.echo(f"\n{'score':<14} {found.score:.3f}\n{'relation':<14} {found.relation}")
    click.echo(f"{'reason':<14} {found.reason} ({found.decided_by})")


def _fail(message: object, code: int) -> None:
    click.echo(f"Error: {' '.join(str(message).split())}", err=True)
    sys.exit(code)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        align()
    except InputError as error:
        _fail(error, 2)
    except (AlignError, OSError) as error:
        if os.environ.get("ALIGN_TRACEBACK"):
            raise
        _fail(error, 1)
