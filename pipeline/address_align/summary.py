"""A run in a few lines, for the terminal and the notebook alike."""

from typing import Any


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in counts.items())


def summary(run: dict[str, Any]) -> dict[str, str]:
    rows, settings = run["rows"], run["settings"]
    lines = {"rows": f"{rows:,}, with the address in {' + '.join(settings['address_column'])}"}
    if run["command"] == "link":
        lines |= {"reference": f"{run['reference_rows']:,} rows", "links": _listed(run["links"])}
    else:
        entities, level = run["entities"], settings["level"]
        lines["entities"] = f"{entities:,} at {level} level; the largest has {run['largest_entity']:,} rows"
        lines["duplicates"] = f"{rows - entities:,} ({(rows - entities) / max(rows, 1):.1%} of rows)"
        lines["not matched"] = _listed({status: n for status, n in run["statuses"].items() if status != "ok"})
        if run["statuses"]["vague"] and level == "door":
            lines["not matched"] += " (a bare village, road or zone is vague at door level)"
        if (ruled := run["overrides"])["read"]:
            lines["overrides"] = f"{ruled['read']:,} read; {ruled['in_input']:,} have both addresses in the input"
        lines |= {"changes": _listed(run["changes"])} if run["previous"] else {}
    lines |= {"time": f"{run['seconds']:.1f} s, scored on {run['device']['scoring']}", "result": settings["output"]}
    return lines | ({"report": f"{settings['output']}/report.html"} if run["command"] == "run" else {})
