import pytest

from address_align.address.normalise import arabic_numbers, clean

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
        ("12 Main St, (312) 555-0100", "12 Main St"),
    ],
)
def test_clean(typed, expected):
    assert clean(typed) == expected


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
    ],
)
def test_contacts_and_notes_go(typed):
    assert clean(typed) == PLAIN


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("太原北街八十六号", "太原北街86号"),
        ("一〇八号三号楼二单元", "108号3号楼2单元"),
        ("一百零五号", "105号"),
        ("三阳路二七广场", "三阳路二七广场"),
        ("15号之四302室", "15号之4 302室"),
        ("一、二层", "1、2层"),
        ("天润城十六街区", "天润城16街区"),
        ("十一二号", "十一二号"),
    ],
)
def test_numerals(typed, expected):
    assert arabic_numbers(typed) == expected
