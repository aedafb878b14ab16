"""Tag addresses with the pattern parser of the first release, where that parser is sure. train_tagger.py runs it.

    PYTHONPATH=FIRST_RELEASE/pipeline python jobs/tag_with_rules.py < addresses.txt > spans.jsonl

That parser gives tidied values, not stretches of text. It is taken to be sure where its values, with the usual words
around numbers, spell the whole address again, and each name is short and ends as its kind does.
"""

import importlib
import json
import re
import sys
from typing import Any

_CODE = r"[\dA-Z〇零一二两三四五六七八九十百甲乙丙丁负东西南北中]"
_NUMBERED = rf"第?{_CODE}+?(?:[-、]{_CODE}+?)*"
_WRITTEN = {
    "NUMBER": rf"{_NUMBERED}(?:号院|号|弄|#)(?:[附之]{_CODE}+号?)?",
    "BUILDING": rf"{_NUMBERED}(?:号楼|#楼|号栋|号幢|号厂房|栋|幢|座|号|#|楼|(?=-))",
    "UNIT": rf"{_NUMBERED}(?:单元|门|梯|(?=-))",
    "FLOOR": rf"(?:{_NUMBERED}(?:层|楼|F|(?=-))|首层)",
    "ROOM": rf"{_NUMBERED}(?:号房间?|号商铺|号铺|室|房间?|号|户|单元|$)",
    "PHASE": rf"{_NUMBERED}(?:期|区|组团|组|队|社|排|巷|号院|街坊|街区|号?地块)",
}
_ENDINGS = {
    "ROAD": "[路街道巷段条]|胡同",
    "VILLAGE": "[村庄屯寨营湾沟]|社区|居委会|村委会?",
    "TOWNSHIP": "[镇乡道]",
    "AREA": "[区园]",
    "PLACE": "[厦楼场区园苑寓村庄馆庭城心墅院舍学司厂店局站府湾居里所行]",
    "TENANT": "[司厂店部所行社市室]",
}
_LONGEST = {"ROAD": 6, "VILLAGE": 5, "TOWNSHIP": 5, "AREA": 10, "PLACE": 9, "TENANT": 14}
_GAP = re.compile(r"[-(), 、]+|院?内|与")


def _head(text: str, parts: Any) -> list[tuple[str, str]]:
    """The divisions at the start, if they are written in full."""
    spans = []
    for kind, name in zip(("DIVISION",) * 3 + ("TOWNSHIP",), parts.region, strict=False):
        if name and text.startswith(name):
            spans.append((kind, name))
            text = text.removeprefix(name)
    return spans


def _found(kind: str, value: str, text: str) -> str:
    """The start of `text` that the value was read from, or nothing if that is in doubt."""
    if kind in _WRITTEN:
        match = re.match(_WRITTEN[kind], text)
        agrees = match and all(number in value for number in re.findall(r"[1-9]\d*", match[0]))
        return match[0] if match and agrees else ""
    plain = kind not in _ENDINGS or (2 < len(value) <= _LONGEST[kind] and re.search(f"(?:{_ENDINGS[kind]})$", value))
    return value if plain and text.startswith(value) else ""


def tagged(parts: Any) -> list[tuple[str, str]]:
    text = parts.address.upper()
    spans = _head(text, parts)
    text = text[sum(len(name) for _, name in spans) :]
    for kind, value in parts.segments:
        if not text.startswith(value) and (gap := _GAP.match(text)):
            spans.append(("REMARK", gap[0]))
            text = text[gap.end() :]
        label = "AREA" if kind.name == "COUNTY" else kind.name
        found = _found(label, value, text)
        if not found:
            return []
        spans.append((label, found))
        text = text[len(found) :]
    if text and not _GAP.fullmatch(text):
        return []
    return [*spans, ("REMARK", text)] if text else spans


def main() -> None:
    parse = importlib.import_module("address_align.address.parser").parse
    for line in sys.stdin:
        if spans := tagged(parse(line.strip())):
            print(json.dumps(spans))


if __name__ == "__main__":
    main()
