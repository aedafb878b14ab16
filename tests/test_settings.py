import re

import pytest

from address_align import InputError, dedupe, link
from address_align.cli import align
from address_align.settings import Settings, load_settings


def test_presets_load_and_the_default_one_is_the_defaults(root):
    presets = {path.stem: load_settings(path) for path in (root / "conf").glob("*.toml")}
    assert presets["default"] == Settings()
    assert (presets["gpu"].device, presets["cluster"].ray_address) == ("cuda", "auto")
    explained = re.findall(r"^(?:# )?(\w+) = ", (root / "conf/default.toml").read_text(encoding="utf-8"), re.MULTILINE)
    assert set(explained) == set(Settings.model_fields)


def test_every_flag_has_a_key():
    flags = {
        option.name for command in align.commands.values() for option in command.params if option.opts[0][0] == "-"
    }
    assert flags - set(Settings.model_fields) == {"config"}


def test_a_keyword_that_would_do_nothing_is_refused():
    with pytest.raises(InputError, match="overrides is for another command than align link"):
        link("a.csv", "b.csv", overrides="c.csv")
    with pytest.raises(InputError, match="accept is for another command than align run"):
        dedupe("a.csv", accept="related")


def test_flags_win_over_the_file(tmp_path):
    (tmp_path / "c.toml").write_text('level = "building"\nthreshold = 1\naddress_column = "地址"', encoding="utf-8-sig")
    settings = load_settings(tmp_path / "c.toml", level="door", threshold=None, address_column=())
    assert (settings.level, settings.threshold, settings.address_column) == ("door", 1, ["地址"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("treshold = 0.5", "Unknown setting 'treshold' .did you mean 'threshold'"),
        ("threshold = 2", "threshold is 2, but it should be less than or equal to 1"),
        ('level = "room"', "'door', 'building' or 'site'"),
        ("level = ", "not TOML"),
        ("format_version = 2", "format_version is 2"),
    ],
)
def test_bad_config(tmp_path, text, message):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_settings(tmp_path / "c.toml")
