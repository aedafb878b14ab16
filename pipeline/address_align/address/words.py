"""The words that tell a road from a village, an estate or a shop, and the cutting of text by them."""

import re
from functools import lru_cache

from address_align.address.parts import Kind

_PLACE = (
    "大厦|大楼|广场|小区|花园|花苑|家园|嘉园|佳园|公寓|(?<=..)新村|山庄|公馆|华庭|名城|商城|市场|中心|别墅|家属院|家属楼|家属区|"
    "宿舍|写字楼|综合楼|商住楼|商务楼|住宅楼|住宅区|生活区|居住区|大学|学院|中学|小学|医院|苑"
)
_CHAIN = "店|银行|支行|超市|营业厅|药房|驿站|宾馆|肯德基|麦当劳|星巴克|必胜客|中国移动|中国联通|中国电信|中国邮政"
_TENANT = (
    "公司|厂|商行|商铺|分行|营业部|经营部|门市部|事务所|合作社|餐厅|饭馆|网吧|诊所|"
    f"{_CHAIN}|办公室|工作室|委员会|村委会|居委会|管理处|服务部|服务站"
)
_AREA = (
    "经济技术开发区|经济开发区|开发区|高新区|经开区|工业园区|产业园区|科技园区|工业区|工业园|工业小区|科技园|软件园|创业园|产业园|物流园|产业区|集聚区|集中区|"
    "聚集区|试验区|示范区|保税区|保税港区|经济区|度假区|风景区|管理区|自贸区|片区|园区|新区"
)
_ROAD = "大道|大街|大路|公路|国道|省道|县道|乡道|村道|胡同|路|街|巷|道"
_ROAD_NEXT = r"(?![东西南北中]?[一二三四五六七八九十\d]?(?:路(?![东西南北口边])|街(?!道)|大道|大街|巷))"
_HAMLET = "(?:(?<![山农鱼饭酒茶])庄|[屯寨砦营岗井沟坝坪冲坳堡窑垸塆埔寮厝]|(?<=里)铺)"
_RURAL_HAMLET = "(?:[组社队湾塘岭口头桥山坡湖河洼岙畈墩圩堂洲溪]|自然村|村民小?组|小组|村)"

# Testing a character against these is far quicker than trying every word there.
_ENDING_STARTS = (
    "".join(word.removeprefix("(?<=..)")[0] for word in f"{_PLACE}|{_AREA}|{_ROAD}".split("|")) + "办苏镇社居嘎"
)
# The first of these to end wins, so 李庄村人民路 is a village and a road, while 中关村大街 is one road.
_ENDING = re.compile(
    f"(?=[{_ENDING_STARTS}])"
    rf"(?:(?P<PLACE>(?:{_PLACE})+(?!社区|村|小?区|园|镇|街道){_ROAD_NEXT})"
    rf"|(?P<AREA>(?:{_AREA}){_ROAD_NEXT})"
    rf"|(?<=..)(?P<TOWNSHIP>(?:街道办事处|街道办|(?<![街铁])街道|办事处|苏木|(?<![小古])镇|(?<![城水之])乡(?![镇道]))(?!村){_ROAD_NEXT})"
    rf"|(?P<VILLAGE>(?:社区居委会|村民?委员?会(?=..)|村委(?=[^会].)|居委会(?=..)|社区|嘎查|(?<=..)村(?![镇乡道]|民?小?组))(?!村|社区|小区|花园){_ROAD_NEXT})"
    rf"|(?P<ROAD>(?:{_ROAD})(?<!街道)(?<!铁路)(?<![铁管轨味茶跆拳知]道)(?![路街道](?![东西南北口边])|区|坊|办事处|社区|[村镇乡]|口[村镇乡]|局)"
    rf"(?:[东西南北中]?[一二三四五六七八九十]{{1,2}}[路街巷](?!道)|[东西南北中][路街巷](?![东西南北道]))*(?!{_PLACE})))"
)
_DIRECTION = "[东西南北]{1,2}"
BEARING_STARTS = "向往以正偏东西南北斜对隔旁附左右中上下十交相"  # beside digits
BEARING = (
    rf"(?:[向往以]?(?:正|偏)?{_DIRECTION}(?:[侧边面方角端头首](?:向)?|行|走|去)?约?\d+(?:\.\d+)?(?:米|公里|M(?![A-Z])|KM)处?(?:路{_DIRECTION})?"
    rf"|\d+(?:\.\d+)?(?:米|公里)处?|[斜正]?对[面过]|隔壁|隔墙|旁边?|附近|{_DIRECTION}[侧角]|[左右]侧|[东西南北中上下]段|以[东西南北]"
    rf"|(?:十字|交叉|交汇|交界|交会|交接|相交|交)(?:路口|口|处)|(?<=[路街道])(?:交叉|交汇|交会|交界|十字))"
)
# These are bearings only where nothing else follows: 路北 and 旁, but not 路北小区.
_LAST_BEARING = re.compile(
    rf"(?:(?:[路街道村镇]?[向往]?{_DIRECTION}(?:[边面端头首邻部口]|延)?|路?口|中部|中|边|.{{1,3}}段|楼[上下]|[前后]面|门[前口]|处)++)"
)
_TRAILING_BEARING = re.compile(
    rf"(?<=..)(?:[前后]面|门[前口]|{_DIRECTION}[边面邻]|(?:(?<=政府)|(?<=公司)|(?<=[校学院局所站场]))(?:{_DIRECTION}|[前后]))$"
)
REMARK = re.compile(
    "(?:院内|大院|院|内|里面|自编|自建房?|自有|沿街|临街|门面房?|门市房?|门脸房?|门头房?|商铺|铺面|铺位|店面|店铺|商业用?房|"
    "营业用?房|商品房|商业|商服|网点房?|底商|底层|厂房|办公用?房|办公室|办公楼|办公|房屋|房间|住宅|民房|平房|部位|部分|车库|"
    "的|及|至|和|与|号|房|室|楼|栋|幢|座|层|间|户|第|铺|之|现|原|即|地块|单号|双号|等|门牌|不分单元|底店|标准|位于)++"
)
_JOINER = re.compile("^(?:[与及号]|和(?=..+[路街道]$)|路?口(?=..)|路[东西南北](?=[^路街]{2}))")
_INSIDE = re.compile("(?<=..)院?内$")
_IS_AREA = re.compile(_AREA)
_IS_PLACE = re.compile(rf"(?:{_PLACE}|[园城里庭府湾居阁轩楼院坊])$")
_IS_TENANT = re.compile(rf"(?:{_TENANT})$")
_IS_CHAIN = re.compile(rf"(?:{_CHAIN})$")
_IS_HAMLET = re.compile(rf".{{1,3}}{_HAMLET}")
_IS_RURAL_HAMLET = re.compile(rf".{{1,3}}(?:{_HAMLET}|{_RURAL_HAMLET})")
_GENERIC = re.compile(
    rf"有限责任公司|股份有限公司|有限公司|分公司|{_PLACE.removesuffix('|苑')}|{_TENANT}|{_AREA}|国际|商务|商业|住宅|集团|科技|贸易|"
    "商贸|实业|发展|中国|门面房?|门市|院内|办公楼|厂房|自建房|人民政府|政府|卫生院|卫生室|供销社|信用社|派出所|加油站|敬老院|"
    "幼儿园|周边|其他|市区|城区|村部|农贸|集贸|批发|标准|钢材|建材|家具|家电|汽车|汽配|蔬菜|五金|装饰|交易|文化|体育|科技|购物|"
    "管委会|创业|物流|特色|商业区|大世界|综合|服务|[东西南北]?平房|(?:^| )[东西南北中][楼院侧门](?= |$)"
)
PLACEHOLDER = re.compile(
    "(?:(?:地址|住址|信息|详细地址)?(?:不详|不明|未知|暂无|没有|无|待定|待补充?|待填写?|未填写?|未提供|保密|其[它他]|同上|空白?|测试|略|缺失?|不知道)"
    "(?:地址|住址|信息)?|[市县]?城区|县城|城内|市区|境内|辖区|镇区|集镇|街上|场镇|驻地|政府驻地|"
    "(?:门店|客户|到店|上门)?自[提取]|虚拟商品|无需(?:物流|配送|发货)|公司|单位|家里|学校|菜鸟驿站|快递柜|"
    "NO ADDRESS|NOT (?:PROVIDED|AVAILABLE|GIVEN)|ADDRESS|NULL|NONE|NAN|NIL|N ?/? ?A|UNKNOWN|TBD|TEST|[X0 -])*+"
)


@lru_cache(maxsize=1 << 16)
def is_place(name: str) -> bool:
    return bool(_IS_PLACE.search(name))


@lru_cache(maxsize=1 << 16)
def is_tenant(name: str) -> bool:
    return bool(_IS_TENANT.search(name))


@lru_cache(maxsize=1 << 16)
def is_chain(name: str) -> bool:
    """A kind of business that has branches of one name all over a city."""
    return bool(_IS_CHAIN.search(name))


def is_hamlet(name: str, rural: bool) -> bool:
    """李家湾 is a hamlet in the country, while in town such a name is an estate's."""
    return bool((_IS_RURAL_HAMLET if rural else _IS_HAMLET).fullmatch(name)) and not name.endswith("新村")


@lru_cache(maxsize=1 << 16)
def distinctive(name: str) -> str:
    """A name without the words that any such name has: 阳光花园小区 is 阳光."""
    core = _GENERIC.sub(" ", name).strip()
    return name if len(core) == 1 and core not in "市县区镇乡村原老旧新" else core


@lru_cache(maxsize=1 << 17)
def cut_names(text: str) -> tuple[tuple[Kind, str], ...]:
    """Cut text that has no house numbers into townships, villages, roads and names."""
    pieces: list[tuple[Kind, str]] = []
    while text:
        if pieces and pieces[-1][0] == Kind.ROAD:
            text = _JOINER.sub("", text, count=1) if len(text) > 3 else text
        if _LAST_BEARING.fullmatch(text):
            return (*pieces, (Kind.BEARING, text))
        if REMARK.fullmatch(text):
            return (*pieces, (Kind.REMARK, text))
        ending = _ENDING.search(text, 0 if _IS_AREA.match(text) else 1)
        if not ending:
            name = _INSIDE.sub("", text)
            if bearing := _TRAILING_BEARING.search(name):
                return (*pieces, (Kind.PLACE, name[: bearing.start()]), (Kind.BEARING, bearing[0]))
            return (*pieces, (Kind.PLACE, name))
        pieces.append((Kind[str(ending.lastgroup)], text[: ending.end()]))
        text = text[ending.end() :]
    return tuple(pieces)
