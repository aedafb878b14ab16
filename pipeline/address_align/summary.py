"""A run in a few lines, for the terminal and the notebook alike."""

from typing import Any


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in counts.items())


def _reach(run: dict[str, Any]) -> str:
    counts = run["granularities"]
    if run["settings"]["level"] == "building":
        return f"{counts['building']:,} entities reach a building; rooms are ignored at this level"
    if run["settings"]["level"] == "site":
        return f"{counts['place'] + counts['number']:,} entities reach a name or a house number; buildings are ignored"
    return f"{counts['room']:,} entities reach a room ({counts['room'] / max(run['entities'], 1):.1%})"


def _entity_lines(run: dict[str, Any]) -> dict[str, str]:
    rows = run.get("all_rows", run["rows"])  # Format 1 has no appends.
    entities = run["entities"]
    level = run["settings"]["level"]
    lines = {"entities": f"{entities:,} at {level} level; the largest has {run['largest_entity']:,} rows"}
    if "granularities" in run:  # Format 1 has no such counts.
        lines["detail"] = _reach(run)
    if "sites" in run:
        lines["nested"] = f"{run['buildings']:,} buildings in {run['sites']:,} sites"
    lines["duplicates"] = f"{rows - entities:,} ({(rows - entities) / max(rows, 1):.1%} of rows)"
    lines["not matched"] = _listed({status: n for status, n in run["statuses"].items() if status != "ok"})
    if run["statuses"]["vague"] and level != "building":
        lines["not matched"] += f" (a bare village, road or zone is vague at {level} level)"
    if run["settings"].get("name_column"):
        lines["not matched"] += "; such rows can still match by their names"
    if issues := {name: count for name, count in run.get("issues", {}).items() if count}:
        lines["issues"] = _listed(issues)
    if (ruled := run["overrides"])["read"]:
        lines["overrides"] = f"{ruled['read']:,} read; {ruled['in_input']:,} have both addresses in the input"
    if suggested := run.get("suggested_synonyms"):
        lines["synonyms"] = f"{suggested:,} suggested, in the table suggested_synonyms"
    if run["previous"]:
        lines["changes"] = _listed(run["changes"])
    return lines


def summary(run: dict[str, Any]) -> list[tuple[str, str]]:
    """A label and a text for each line."""
    settings = run["settings"]
    lines = {"rows": f"{run['rows']:,}, with the address in {' + '.join(settings['address_column'])}"}
    if settings.get("sheet"):
        lines["rows"] += f" of the sheet {settings['sheet']}"
    if run.get("deleted_rows"):
        lines["rows"] += f"; {run['deleted_rows']:,} of them to delete"
    if run.get("all_rows", run["rows"]) != run["rows"]:
        lines["rows"] += f"; {run['all_rows']:,} with the earlier ones"
    if "sources" in run:
        lines["sources"] = ", ".join(run["sources"])
    if run["command"] == "link":
        lines |= {"reference": f"{run['reference_rows']:,} rows", "links": _listed(run["links"])}
    else:
        lines |= _entity_lines(run)
    lines["time"] = f"{run['seconds']:.1f} s, scored on {run['device']['scoring']}"
    if "engine" in run:  # Format 1 does not name it.
        lines["time"] += {"local": ", in this process", "ray": ", on Ray Data"}[run["engine"]]
    lines["result"] = settings["output"]
    if run["command"] == "run":
        lines["report"] = f"{settings['output']}/report.html"
    codes = (f" [{code}]" for code in run.get("warning_codes", []))  # An earlier format has none.
    return [*lines.items(), *(("warning", warning + next(codes, "")) for warning in run.get("warnings", []))]
