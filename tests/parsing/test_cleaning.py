import pytest

from address_align.parsing.numbers import counted_in_digits, read_code

PLAIN = "扬州市文昌中路320号2栋104"


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("廣東省東莞市虎門鎮", "广东省东莞市虎门镇"),
        ("⻄安市⻓安区⻘年路", "西安市长安区青年路"),
        ("情侣中路３９号Ｃ栋", "情侣中路39号C栋"),
        ("咸阳市乾县", "咸阳市乾县"),
        ("\ufeff人民\u200b路\t5号\r\n", "人民路 5号"),
        ("解放门口5号", "解放门口5号"),
        ("中山北路8号 请送到3栋101", "中山北路8号 3栋101"),
        ("中山北路8号3栋0301 83123456", "中山北路8号3栋0301"),
        ("马头镇 李家寨 13800000000", "马头镇 李家寨"),
        ("王先生路5号", "王先生路5号"),
        ("杭州市文三路19号翠柏花园王小明13800000000", "杭州市文三路19号翠柏花园"),
        ("太和县三堂镇李庄村侯英露收", "太和县三堂镇李庄村"),
        ("翠柏花园11一2一401", "翠柏花园11-2-401"),
        ("12 Main St, (312) 555-0100", "12 Main St"),
    ],
)
def test_clean(read, typed, expected):
    assert read(typed)["address"] == expected


@pytest.mark.parametrize(
    "typed",
    [
        f"王先生 13800000000 {PLAIN}",
        f"张三13800000000{PLAIN}",
        f"{PLAIN}13800000000",
        f"{PLAIN} 李小明 138-0000-0000",
        f"{PLAIN}，138****0000，李小明",
        f"{PLAIN} +86 13800000000",
        f"{PLAIN} 电话：0514-87654321",
        f"收件人：欧阳锋，地址：{PLAIN}",
        f"{PLAIN}（李四收）",
        f"{PLAIN} 陈女士",
        f"{PLAIN},138 00000000",
        f"张伟 {PLAIN} 13800000000",
        f"收货人:欧阳娜娜 手机号码:13800000000 所在地区:{PLAIN}",
        f"收件人:张伟{PLAIN}",
        f"{PLAIN} 张伟[1234] 17800000000-1234",
        f"{PLAIN} 025-8312 3456",
        f"{PLAIN} 83123456 someone@example.com 门禁密码1234#",
        f"麻烦送到{PLAIN}",
        f"{PLAIN}(请放3号快递柜)",
        f"{PLAIN} 邮编225000",
        f"{PLAIN} 225000",
        f"{PLAIN}（放快递柜，谢谢）",
        f"{PLAIN}请提前电话联系",
        f"{PLAIN}（仅限办公）",
        f"赖文峰13800000000{PLAIN}",
        f"欧阳娜娜 13800000000 {PLAIN}",
        f"阿依古丽13800000000{PLAIN}",
        f"{PLAIN} 1380000000",
        f"{PLAIN} 电话:8888 1234",
        f"{PLAIN} 收件人:John Smith",
        f"{PLAIN} 微信:wx_lin2019",
        f"{PLAIN} 微信号linxi_88",
        f"{PLAIN}[4821]",
        f"{PLAIN} 罗清禾 137******20",
        f"7、{PLAIN}",
        f"公司注册地址{PLAIN}",
    ],
)
def test_contacts_and_notes_go(read, typed):
    assert read(typed)["address"] == PLAIN


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("太原北街八十六号", "太原北街86号"),
        ("一〇八号三号楼二单元", "108号3号楼2单元"),
        ("一百零五号", "105号"),
        ("三阳路二七广场", "三阳路二七广场"),
        ("一、二层", "1、2层"),
        ("天润城十六街区", "天润城16街区"),
        ("十一二号", "十一二号"),
    ],
)
def test_numerals(typed, expected):
    assert counted_in_digits(typed) == expected


@pytest.mark.parametrize(
    ("typed", "code"),
    [
        ("三号楼", "3"),
        ("33号附8号", "33-8"),
        ("610至614号", "610-614"),
        ("二十七、二十八层", "27-28"),
        ("3、5栋", "3、5"),
        ("3O2室", "302"),
        ("0302", "302"),
        ("1 2 05室", "1205"),
    ],
)
def test_codes(typed, code):
    assert read_code(typed) == code
