"""One HTML file with its styles, scripts and data inside."""

import base64
import json
import tomllib
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any

from address_align.location import Location
from address_align.report.facts import gather

REPORT = "report.html"
_SCRIPTS = ("basics", "rulings", "review", "spot_check", "entities", "sites", "lists", "search", "overview", "main")


def _static(name: str) -> str:
    return files(__package__).joinpath("static", name).read_text("utf-8")


def page_words() -> dict[str, Any]:
    return tomllib.loads(_static("words.toml"))


def render(folder: Location, run: dict[str, Any], is_served: bool = False) -> str:
    """Only a page that `is_served` may make requests, and only to its server."""
    script = "\n".join(_static(f"{name}.js") for name in _SCRIPTS)
    facts = gather(folder, run) | {"words": page_words(), "is_served": is_served}
    return Template(_static("page.html")).substitute(
        style=_static("page.css"),
        script=script,
        script_hash=base64.b64encode(sha256(script.encode()).digest()).decode(),
        connections="'self'" if is_served else "'none'",
        # Without a <, no address can end the element that holds it.
        facts=json.dumps(facts, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c"),
    )
