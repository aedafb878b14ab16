"""One HTML file with its styles, script and data inside."""

import base64
import json
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any

from address_align.location import Location
from address_align.report.facts import gather

REPORT = "report.html"


def render(folder: Location, run: dict[str, Any]) -> str:
    page, style, script = (
        files(__package__).joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    return Template(page).substitute(
        style=style,
        script=script,
        script_hash=base64.b64encode(sha256(script.encode()).digest()).decode(),
        # Without a <, no address can end the element that holds it.
        facts=json.dumps(gather(folder, run), ensure_ascii=False).replace("<", "\\u003c"),
    )
