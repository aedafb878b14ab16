"""Reading what follows the divisions in a Chinese address: names, and the numbers between them."""

import re
from functools import lru_cache

from address_align.address import words
from address_align.address.normalise import HAN, NUMERALS, arabic_numbers
from address_align.address.parts import (
    AREA,
    BEARING,
    BUILDING,
    COUNTY,
    DOOR_KINDS,
    FLOOR,
    NAME_KINDS,
    NUMBER,
    PHASE,
    PLACE,
    REMARK,
    ROAD,
    ROOM,
    TENANT,
    TOWNSHIP,
    UNIT,
    VILLAGE,
    Kind,
    Parts,
)

_UNIT_WORDS = {
    BUILDING: "号楼 #楼 号栋 号幢 #栋 #幢 号座 栋 幢 座 塔 号厂房 号公寓",
    UNIT: "单元 号单元 梯 号梯 门栋 门洞",
    FLOOR: "层 楼层",
    ROOM: "室 房 号房 号室 房间 号房间 户 间 号铺 铺 卡 档 号商铺",
    PHASE: "期 区 组团 组 队 社 排 街坊 号街坊 街区 号地块 地块",
    ROAD: "段 巷 条 支巷",
    NUMBER: "号院 弄",
}
_UNITS = {word: kind for kind, listed in _UNIT_WORDS.items() for word in listed.split()}
_UNIT = "|".join(sorted([*_UNITS, "号", "#", "楼", "门"], key=len, reverse=True))
_CODE = r"(?:[A-Z]{0,3}\d[A-Z\d]*|[A-Z]{1,2}(?![A-Z]))"
_TOKEN = re.compile(
    rf"(?=[\dA-Z第地负甲乙丙丁附副特首夹顶{words.BEARING_STARTS}])"  # Most characters start no token.
    rf"(?:(?P<bearing>{words.BEARING})"
    rf"|第?(?<![A-Z\d])(?P<code>(?:地下|负|[甲乙丙丁附副特])?{_CODE}(?:(?:[、/.甲乙丙]|号?[-之附]|号、){_CODE})*(?![A-Z\d]))"
    rf"(?![路街](?![坊区])|大街|[国省县乡村]道|号(?:[线桥]|(?:规划)?路(?![东西南北])|[出入]?口|门(?![面市脸头店]))|[社门]路|[世村中])(?P<unit>(?:{_UNIT})(?<!房(?=[产地]))(?<!门(?=[面市脸头店诊]))(?<!社(?=区))(?<!铺(?=[面位]))[栋幢]?)?"
    rf"(?P<suffix>(?:之|(?<![层楼栋幢座])附)\d+(?![\d层楼栋幢室单])号?|(?<=号)[甲乙丙丁](?![{HAN}\dA-Z]))?"
    r"|(?<!集)(?P<side>[东西南北]{1,2}|中|[甲乙丙丁])(?P<side_unit>区(?![政域])|栋|幢|座|单元|户|楼(?![村镇乡]))"
    r"|(?P<storey>首层|夹层|顶层|地下室))"
)
_BRACKETED_UNIT = re.compile(r"\((栋|幢|座|单元|层|号|室|楼|房)\)")
_BRACKETED_IN_COMPANY = re.compile(r"\((\w{2,4})\)(?=有限|股份)")
_DIGIT_OF = {"O": "0", "I": "1", "II": "2", "III": "3", "IV": "4", "V": "5"}
_LETTERS_FOR_DIGITS = re.compile(r"(?<=\d)O(?=\d)|(?<![A-Z\d])(?:I{1,3}|IV|V)(?=期)")
_SEPARATORS = re.compile(
    rf"(?:[^\w#\-、/.]|_|(?<![A-Z\d号{NUMERALS}])[-、/.]|[-、/.](?![A-Z\d{NUMERALS}]))+|(?<=[{HAN}])#"
)
# Most addresses match, and skip the work of tidying.
_TIDY = re.compile(r"(?:[\u3400-\u4dbf\u4e01-\u9fa5]++|[0-9]++(?:-(?=[0-9]))?|[A-HJ-NP-UW-Z]|(?<![0-9])一)*+")
_LOOSE_SPACE = re.compile(rf"(?<=[\dA-Z]) (?={_UNIT})|(?<=\d) (?=-)|(?<=\d-) ")
_DASH_AS_ONE = re.compile(r"(?<=\d)(?:一(?=\d)| ?-+ ?(?=\d)|_(?=\d))")
_MINUS_FLOOR = re.compile(r"(?<![A-Z\d])-(?=\d[层楼])")
_ZEROS = re.compile(r"(?<![\d.])0+(?=\d)")
_ROOM_CODE = re.compile(r"[A-Z]{0,2}\d{3,5}[A-Z]?")
_SHORT_CODE = re.compile(r"[A-Z]?\d{1,2}|[A-Z]")
# 水库新村138号 is a house, where 国贸大厦138号 is a room.
_HOUSE_CODE = re.compile(r"\d{1,3}(?:[-、]\d{1,2}|、\d{3})?")
_OF_HOUSES = ("村", "坊", "小区", "里", "组")
# Deeds name a complex by all its buildings, and then the one that is meant: A栋、B栋B栋.
_ONE_OF_SEVERAL = re.compile(
    r"(?<![A-Z\d])(?:[A-Z\d]{1,3}[栋座]?[-、. ])+[A-Z\d]{1,3}[栋座] ?(?=(?P<one>[A-Z\d]{1,3})[栋座])"
)
_DIGIT = re.compile(r"\d")
_FLOOR_CODE = re.compile(r"B?\d{1,2}F|F\d{1,2}")
_BELOW_GROUND = re.compile("^(?:地下|B)")
_ROOM_NEXT = re.compile(r" ?(\d{3,4})")
_UNIT_NEXT = re.compile(r" ?\d{1,2}(?:单元|门|层)")
_FILLING = re.compile(r"[东西南北中左右前后起数侧边面端头首第半附套]+")
_CITY_ZONE = re.compile(
    "(?:国家级?|市)?(?:高新|经济|技术|产业|经开|开发)+区|(?:.[东西南北]|[东西南北].|天府|两江|滨海)?新区|.*(?:自贸|自由贸易|试验|示范).*区|.*片区"
)
_UNLISTED_DISTRICT = re.compile(
    rf"(?:位于)?[{HAN}]{{1,3}}?(?<![小社业园校厂矿片发东西南北中活宅属住聚景{NUMERALS}])区(?=[{HAN}]{{2}})"
)
_DASHED = {
    2: (BUILDING, ROOM),
    3: (BUILDING, UNIT, ROOM),
    4: (BUILDING, UNIT, FLOOR, ROOM),
}
_ASIDES = frozenset({REMARK, BEARING})
_INDOORS = DOOR_KINDS | {BUILDING}
_FIELDS = {kind: kind.name.lower() for kind in Kind}
_SUFFIXES = {NUMBER: "号", BUILDING: "栋", UNIT: "单元", FLOOR: "层", ROOM: "室"}


def tidy(text: str) -> str:
    """Upper case, with one space for any punctuation that is not inside a number."""
    if _TIDY.fullmatch(text):
        return text
    text = text.upper().replace("·", "")
    if "(" in text:
        text = _BRACKETED_IN_COMPANY.sub(r"\1", _BRACKETED_UNIT.sub(r"\1", text))
    text = _LETTERS_FOR_DIGITS.sub(lambda match: _DIGIT_OF[match[0]], text)
    text = _MINUS_FLOOR.sub("负", _DASH_AS_ONE.sub("-", text))
    return _SEPARATORS.sub(" ", text).strip()


class _Reader:
    """Takes an address's tokens from left to right. What a bare number means depends on what came before."""

    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        self.last: Kind | None = None
        self.last_name = ""

    def add(self, kind: Kind, value: str) -> None:
        parts, field = self.parts, _FIELDS[kind]
        segment = (kind, value if value.endswith("弄") else value + _SUFFIXES.get(kind, ""))
        if kind not in _ASIDES:
            self.last, self.last_name = kind, value
        if segment in parts.segments and kind not in DOOR_KINDS and value not in parts.landmarks():
            return
        parts.segments.append(segment)
        if kind == REMARK:
            return
        held = getattr(parts, field)
        if kind == ROAD and held:
            field, held = "crossing", parts.crossing
        setattr(parts, field, f"{held}{'-' if kind in _INDOORS else ' '}{value}" if held else value)

    def retract(self) -> str:
        """Take back the last name, which has turned out to be something else."""
        kind, name = self.parts.segments.pop()
        setattr(self.parts, _FIELDS[kind], getattr(self.parts, _FIELDS[kind]).removesuffix(name).rstrip())
        return name

    @property
    def indoors(self) -> bool:
        return self.last in _INDOORS

    def text(self, text: str) -> None:
        for run in text.split():
            if self.indoors and _FILLING.fullmatch(words.REMARK.sub("", run) or "x"):
                self.add(ROOM, words.REMARK.sub("", run))
                continue
            for kind, name in words.cut_names(run):
                self.name(kind, name)

    def name(self, kind: Kind, name: str) -> None:
        parts = self.parts
        if kind == PLACE:
            if self.last == VILLAGE and words.is_hamlet(name, rural=True):
                kind = PHASE
            elif self.last in (None, TOWNSHIP) and words.is_hamlet(name, parts.township[-1:] in ("镇", "乡")):
                kind = VILLAGE
            elif self.indoors and not words.is_place(name) or (parts.place or parts.number) and words.is_tenant(name):
                kind = TENANT
            elif words.PLACEHOLDER.fullmatch(name):
                kind = REMARK
        elif kind == VILLAGE and parts.village:
            kind = REMARK if name[:2] in parts.village or parts.village[:2] in name else PHASE
        elif kind == TOWNSHIP:
            name = re.sub("(?<=街道)办.*", "", name).replace("办事处", "街道")
            if parts.township:
                kind = REMARK if name[:2] == parts.township[:2] else AREA
        elif kind == AREA and _CITY_ZONE.fullmatch(name) and not (parts.village or parts.road):
            kind = COUNTY
        elif kind == ROAD and parts.road and name[0] in "与和及" and len(name) > 3:
            name = name[1:]
        if kind == COUNTY:
            parts.segments.append((kind, name))
        else:
            self.add(kind, name)

    def lane(self, lane: str) -> None:
        """四段 and 六巷 are part of the road before them."""
        parts = self.parts
        if self.last == PLACE and parts.segments[-1] == (PLACE, self.last_name) and len(self.last_name) < 4:
            self.add(ROAD, self.retract() + lane)
        elif self.last == ROAD and not parts.number and parts.segments[-1][0] == ROAD:
            parts.segments[-1] = (ROAD, parts.segments[-1][1] + lane)
            field = "crossing" if parts.crossing else "road"
            setattr(parts, field, getattr(parts, field) + lane)
            self.last_name += lane
        else:
            self.add(PHASE, lane)

    def house_number(self, code: str) -> None:
        parts = self.parts
        kind, name = parts.segments[-1] if parts.segments else (None, "")
        if kind == self.last == PLACE and (parts.road or not parts.village):
            self.add(ROAD, self.retract())  # 体育东45号
        elif kind == BEARING and len(name) == 1 and parts.road:
            code = self.retract() + code  # 解放路北5号 is not 解放路南5号
        if parts.crossing and self.last == ROAD and not parts.number and self.last_name != parts.road:
            roads = [parts.road, *parts.crossing.split()]
            parts.road = self.last_name if self.last_name in roads else roads[-1]
            parts.crossing = " ".join(road for road in roads if road != parts.road)
        self.add(NUMBER, code)

    def door_code(self, code: str) -> None:
        """A room, or 5-2-1203 for building, unit and room."""
        if "-" not in code:
            self.add(ROOM, code)
            return
        pieces, parts = code.split("-"), self.parts
        kinds: tuple[Kind, ...] = _DASHED.get(len(pieces), ())
        one_room = _ROOM_CODE.fullmatch(pieces[0]) or (len(pieces) == 2 and not _ROOM_CODE.fullmatch(pieces[1]))
        if not kinds or parts.floor or parts.room or one_room:
            kinds = ()
        elif parts.unit:
            kinds = (FLOOR, ROOM) if len(pieces) == 2 else ()
        elif parts.building:
            kinds = _DASHED[len(pieces) + 1][1:] if len(pieces) < 4 else ()
        for kind, piece in zip(kinds, pieces, strict=True) if kinds else [(ROOM, code)]:
            self.add(kind, piece)

    def numbered(self, code: str, unit: str) -> None:
        """A code with 号, with # or with nothing after it."""
        parts = self.parts
        if self.last == ROAD and unit == "号" and code.isdigit() and not parts.number:
            self.house_number(code)  # by far the commonest case
            return
        in_site = self.last in NAME_KINDS and words.is_place(self.last_name)
        in_site |= self.last in NAME_KINDS and bool(parts.building or (parts.road and len(self.last_name) > 3))
        if code == parts.number and self.last in (ROAD, PLACE) and self.last_name.endswith(parts.road):
            return  # The address is written twice.
        after_street = (not parts.number or (self.last == ROAD and unit == "号")) and not in_site and not self.indoors
        if self.last == PHASE and parts.place and not _ROOM_CODE.fullmatch(code):
            after_street = False
        house = _SHORT_CODE.fullmatch(code) or (_HOUSE_CODE.fullmatch(code) and self.last_name.endswith(_OF_HOUSES))
        if after_street and (unit == "号" or self.last == ROAD) and _DIGIT.search(code):
            street, _, door = code.partition("-")
            if unit != "号" and _ROOM_CODE.fullmatch(door.rpartition("-")[2]) and len(street) < len(door):
                self.house_number(street)
                self.door_code(door)
            else:
                self.house_number(code)
        elif self.last == NUMBER and code[0] in "附副":
            parts.number += "-" + code[1:]
            parts.segments.append((NUMBER, f"-{code[1:]}号"))
        elif unit and not parts.building and (parts.number.endswith("弄") or (house and not self.indoors)):
            self.add(BUILDING, code)
        else:
            self.door_code(code)

    def is_building(self, code: str, after: str) -> bool:
        """5楼 is a floor, but in the north 安贞西里12楼502 and 劲松705楼 are buildings."""
        if not code[-1].isdigit():
            return True
        room = _ROOM_NEXT.match(after)
        other_floor = room and not room[1].startswith(code) and not re.search("[厦楼心场]$", self.last_name)
        return not self.indoors and bool((len(code) == 3 and code.isdigit()) or _UNIT_NEXT.match(after) or other_floor)

    def code(self, code: str, unit: str, after: str) -> None:
        parts = self.parts
        kind = _UNITS.get(unit) or _UNITS.get(unit[:-1])
        if unit == "楼":
            kind = BUILDING if self.is_building(code, after) else FLOOR
        elif unit == "门" and self.indoors:
            kind = ROOM if self.last in DOOR_KINDS else UNIT
        elif not unit and _FLOOR_CODE.fullmatch(code) and self.last not in DOOR_KINDS:
            kind, code = FLOOR, code.replace("F", "")
        elif kind == UNIT and (_ROOM_CODE.fullmatch(code) or (self.last == FLOOR and len(code) > 1)):
            kind = ROOM  # 1203单元, as Fujian writes a room
        if kind == UNIT and "-" in code and not self.indoors:
            building, _, code = code.rpartition("-")
            self.add(BUILDING, building)
        if kind is None:
            self.numbered(code, unit)
        elif kind == ROAD:
            self.lane(code + unit)
        elif kind == NUMBER and not parts.number:
            self.house_number(code + "弄" * (unit == "弄"))
        elif kind == NUMBER and code == parts.number.removesuffix("弄"):
            return  # The address is written twice.
        elif kind in (NUMBER, PHASE):
            self.add(PHASE, code + {"队": "组", "社": "组"}.get(unit, unit.removeprefix("号")))
        elif kind == ROOM:
            self.door_code(code)
        else:
            self.add(kind, _BELOW_GROUND.sub("负", code) if kind == FLOOR else code)

    def in_a_name(self, before: str, token: re.Match[str], after: str) -> bool:
        """Whether a code with no unit belongs to a name, as in 风情100国际公寓 and TCL大厦."""
        code = token["code"]
        if token["unit"] == "门" and before.endswith(tuple("东西南北")):
            return True
        if token["unit"] or token["suffix"] or "-" in code:
            return False
        if not before.strip():
            return not (self.indoors or self.last in (NUMBER, PHASE)) and after[:1] not in ("", " ")
        ends_with = words.cut_names(before.split()[-1])[-1]
        if ends_with[0] == ROAD and code[0].isdigit():
            return False
        if after[:1] in ("", " "):
            return not (_ROOM_CODE.fullmatch(code) or ends_with[0] != PLACE or words.is_place(ends_with[1]))
        return not (_ROOM_CODE.fullmatch(code) and words.is_place(ends_with[1]))


@lru_cache(maxsize=1 << 14)
def _plain_code(code: str, suffix: str) -> str:
    return _ZEROS.sub("", re.sub("(?<=.)号?[-之附]", "-", code + suffix.removesuffix("号")).replace("号", ""))


def _without_list(found: re.Match[str]) -> str:
    return "" if found["one"] in re.findall(r"[A-Z\d]+", found[0]) else found[0]


def read_chinese(parts: Parts, body: str) -> None:
    """Fill `parts` from tidied text. Every digit of it ends up in one of the parts."""
    if "区" in body and (district := _UNLISTED_DISTRICT.match(body)):
        parts.segments.append((COUNTY, district[0]))
        body = body[district.end() :]
    body = arabic_numbers(body.removesuffix("整套"))
    if " " in body:
        body = _LOOSE_SPACE.sub("", body)
    if body.count("栋") + body.count("座") > 1:
        body = _ONE_OF_SEVERAL.sub(_without_list, body)
    reader, done = _Reader(parts), 0
    for token in _TOKEN.finditer(body):
        before, after = body[done : token.start()], body[token.end() :]
        bearing, code, unit, suffix, side, side_unit, storey = token.groups("")
        if code and unit in ("", "门") and reader.in_a_name(before, token, after):
            continue
        if side and len(before.strip()) == 1:  # 浦东区 is a name, not the east part of 浦.
            continue
        if before:
            reader.text(before)
        done = token.end()
        if code:
            reader.code(_plain_code(code, suffix), unit, after)
        elif bearing:
            reader.add(ROOM if reader.last in DOOR_KINDS else BEARING, bearing)
        elif storey:
            reader.add(FLOOR, {"首层": "1", "地下室": "负1"}.get(storey, storey[0]))
        else:
            reader.code(side, side_unit, after)
    reader.text(body[done:])
