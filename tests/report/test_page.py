"""The report in headless Chromium."""

import shutil
import subprocess
from contextlib import contextmanager

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from address_align import InputError, dedupe
from address_align.api import write_report
from address_align.inputs.files import from_path
from address_align.inputs.labels import read_labelled_pairs
from address_align.matching.rules import RULE_NAMES
from address_align.report import entities, sites
from address_align.report.page import page_words
from address_align.settings import Settings
from address_align.stages.evidence import KEPT_APART

HOSTILE = "南京市珠江路1号</script><img src=x onerror=document.title=1>$style大厦"
TOO_LONG = "王小明" + "长" * 400
HOME = "杭州市西湖区文三路369号翠柏花园3栋501室"
STREET = "成都市武侯区锦澜路18号"
SPELLINGS = [
    f"{region}文三路369号{name}3栋501室"
    for region in ("杭州", "杭州市", "浙江杭州", "杭州西湖")
    for name in ("", "翠柏花园")
]
_OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def table(sample_path):
    table = pd.read_parquet(sample_path, columns=["address"])
    more = [HOSTILE] * 30 + ["无 13800000000"] * 20 + [TOO_LONG, HOME, *SPELLINGS]
    return pd.concat([table[100:], pd.DataFrame({"address": more})], ignore_index=True)


@pytest.fixture(scope="module")
def result(usual, table):
    return dedupe(table, previous=usual.path)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)


@pytest.fixture
def open_page(browser):
    """Opens a result's report, or a URL. A page may ask for nothing but itself, and may not fail."""
    trouble = []
    contexts = {}

    def open_(where, **options):
        url = where if isinstance(where, str) else (where.path / "report.html").as_uri()
        if str(options) not in contexts:
            contexts[str(options)] = browser.new_context(**options)
        page = contexts[str(options)].new_page()
        page.set_default_timeout(10_000)
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda request: request.url.startswith((url, "blob:")) or trouble.append(request.url))
        page.goto(url)
        return page

    yield open_
    for context in contexts.values():
        context.close()
    assert trouble == []


@pytest.fixture
def page(open_page, result):
    return open_page(result)


def ruled(page, tab="doubtful"):
    """The relation of each doubtful pair that has one, by its position."""
    script = "items => items.map(item => item.querySelector('[aria-pressed=true]')?.value)"
    return {n: own for n, own in enumerate(page.locator(f"#{tab} li").evaluate_all(script)) if own}


def save(page, folder):
    with page.expect_download() as saving:
        page.click("#save")
    saving.value.save_as(file := folder / saving.value.suggested_filename)
    return file


def find(page, text):
    page.fill("#search", text)
    page.evaluate("search()")
    return page.locator("#found li")


@contextmanager
def serving(align_command, folder, *flags):
    """Gives the URL. Close its pages first: a search that is under way would find the server gone."""
    command = [align_command, "serve", "--port", "0", "--result", folder, *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server.stderr.readline().split()[-1]
        finally:
            server.terminate()


def test_it_shows_the_run_and_addresses_stay_text(page, result):
    entity_count = result.run["entities"]
    assert f"1,960 rows are {entity_count:,} entities; {1960 - entity_count:,} are" in page.inner_text("#headline")
    assert page.locator("#stages .bar").count() == len(result.run["stages"])
    assert "agrees: " in page.locator("#doubtful li").first.inner_text()
    page.click("text=Largest entities")
    assert HOSTILE in page.locator("#largest li").first.inner_text()
    assert (page.locator("img").count(), page.title()) == (0, "address-align report")
    page.click("text=Not matched")
    assert "Row 1,951 is too long: it has 403 characters." in page.inner_text("#unmatched")
    assert "13800000000" not in page.content() and "王小明" not in page.content()
    assert page.evaluate("marked('文三路369号', '文二路39号').innerHTML") == "文<mark>三</mark>路3<mark>6</mark>9号"


def test_the_whole_loop(open_page, table, tmp_path):
    first = dedupe(table, output=tmp_path / "out")
    asked = first.doubtful(12)[["a", "b"]].to_numpy().tolist()
    page = open_page(first)
    page.keyboard.type("s" * 10)
    page.reload()
    page.keyboard.type("dd")
    assert ruled(page) == dict(enumerate(["same"] * 10 + ["different"] * 2))
    page.keyboard.press("u")
    assert page.inner_text("#save") == "Save (11 unsaved)"

    file = save(page, tmp_path)
    assert page.inner_text("#save") == "Save" and save(page, tmp_path) != file
    labelled = read_labelled_pairs(from_path(str(file), Settings()), Settings())
    assert labelled[["a", "b"]].to_numpy().tolist() == asked[:11]
    page.keyboard.press("d")  # This one is not saved.

    second = dedupe(table, output=tmp_path / "out", overrides=file)
    overrides = second.pairs.query("decided_by == 'override'")
    assert ((overrides.entity_id_a == overrides.entity_id_b) == (overrides.relation == "same")).sum() == 11
    page.reload()
    assert "read 11 overrides" in page.inner_text("#doubtful p") and page.inner_text("#save") == "Save (1 unsaved)"
    asked_again = page.evaluate("facts.doubtful.map(pair => [pair.a, pair.b])")
    assert [pair in asked_again for pair in asked] == [False] * 11 + [True]
    assert second.doubtful(300)[["a", "b"]].to_numpy().tolist() == asked_again
    page.click("#tabs >> text=Rulings")
    assert page.locator("#rulings li", has_text="· used by this run").count() == 11


def test_the_mouse_moves_the_cursor_and_undo_takes_back_the_last_ruling(page):
    pairs = page.locator("#doubtful li")
    pairs.nth(0).get_by_role("button", name="different").click()
    pairs.nth(2).get_by_role("button", name="same").dblclick()
    page.keyboard.press("Space")
    assert ruled(page) == {0: "different", 2: "same"}
    page.keyboard.press("u")
    assert ruled(page) == {0: "different"}
    pairs.nth(3).locator("[lang=zh]").first.click()
    page.keyboard.press("d")
    assert ruled(page) == {0: "different", 3: "different"}


def test_a_key_rules_on_a_pair_in_view_also_under_an_input_method(page):
    page.locator("#doubtful li").nth(40).evaluate("item => item.scrollIntoView()")
    page.dispatch_event("body", "keydown", {"key": "Process", "code": "KeyD", "isComposing": True})
    (number,) = ruled(page)
    assert number > 30
    expect(page.locator("#doubtful li").nth(number)).to_be_in_viewport()
    expect(page.locator("#save")).to_be_in_viewport()


def test_two_tabs_lose_nothing(open_page, result):
    one, other = open_page(result), open_page(result)
    one.keyboard.type("s")
    other.keyboard.type("jd")
    for page in (one, other):
        expect(page.locator("#save")).to_have_text("Save (2 unsaved)")
    one.keyboard.type("u")
    assert ruled(one) == {1: "different"}


def test_a_contradiction_is_shown_and_a_run_names_its_file_and_addresses(page, table, tmp_path):
    a, b, c = SPELLINGS[1], "南京市珠江路1号", "成都市人民路10号"
    for left, right, relation in ((a, b, "same"), (b, c, "same"), (a, c, "different")):
        expect(page.locator("#conflict")).to_be_hidden()
        page.evaluate("([a, b, relation]) => rule({a, b}, relation)", [left, right, relation])
    expect(page.locator("#conflict")).to_contain_text(f"You ruled {a} and {c} different")
    with pytest.raises(InputError, match=f"in .*rulings-.*jsonl contradict.*{a} and {c}"):
        dedupe(table, overrides=save(page, tmp_path))


def test_an_entity_shows_all_its_members_and_one_can_be_taken_out(page, table, tmp_path):
    entity = find(page, HOME).first
    entity.get_by_role("button", name="Show 3 more spellings").click()
    page.wait_for_timeout(300)  # Typing has started a timer, which must not draw the entity again.
    members = entity.locator(".member")
    assert sorted(members.locator("[lang=zh]").all_inner_texts()) == sorted([HOME, *SPELLINGS])
    assert all("matches " in text and "score" in text for text in members.all_inner_texts()[1:])

    wrong = members.last.locator("[lang=zh]").inner_text()
    members.last.get_by_role("button", name="take out").click()
    ids = dedupe(table, overrides=save(page, tmp_path)).records.set_index("address").entity_id
    assert ids[wrong] != ids[HOME]


def test_an_id_or_an_address_as_the_input_has_it_finds_its_entity(page, result):
    rows = result.records.query("address_status == 'ok'").sample(300, random_state=0)
    first_found = "texts => texts.map(text => findInPage(text)[0]?.id)"
    assert page.evaluate(first_found, rows.entity_id.tolist()) == rows.entity_id.tolist()
    assert (rows.entity_id == page.evaluate(first_found, rows.address.tolist())).mean() >= 0.99
    page.keyboard.type("/珠江路1号 ONERROR")
    expect(page.locator("#found li")).to_have_count(1)


def test_changes_show_both_sides_and_a_retired_ids_address(open_page, tmp_path):
    street, estate, gone = "成都市武侯区锦澜路18号", "成都市武侯区望月花园", "南京市玄武区珠江路688号"
    dedupe(pd.DataFrame({"address": [street, estate, gone]}), output=tmp_path)
    page = open_page(dedupe(pd.DataFrame({"address": [street, estate, street + "望月花园"]}), output=tmp_path))
    page.click("#tabs >> text=Changes")
    merged, retired = (item.locator("[lang=zh]").all_inner_texts() for item in page.locator("#changes li").all())
    assert merged[0] in (street, estate) and merged[1] == street + "望月花园" and retired == [gone]


def test_changes_have_a_filter_and_earlier_nights_are_remembered(open_page, align_command, tmp_path):
    full, short, vague = f"{STREET}望月花园", "成都市武侯区望月花园", "灌云县同兴镇"
    rulings = pd.DataFrame({"a": [full], "b": [short], "relation": "different"})
    first = dedupe([full, short, short, vague], output=tmp_path, overrides=rulings).records.entity_id
    page = open_page(dedupe([full, short, short], output=tmp_path))
    page.click("#tabs >> text=Changes")
    for kind, addresses in (("merged", [full, short]), ("retired", [vague])):
        page.click(f"#changes button[value={kind}]")
        assert page.locator("#changes li [lang=zh]").all_inner_texts() == addresses

    later = dedupe([full, short, short], output=tmp_path)
    with serving(align_command, tmp_path) as url, open_page(url) as served:
        for page in (open_page(later), served):
            expect(find(page, first[0])).to_contain_text([f"into {first[1]}", "rows: 3"])
            expect(find(page, first[3])).to_contain_text([f"is retired{vague}"])


def test_the_spot_check_gives_the_same_estimates_in_the_page_and_from_its_file(page, result, align, tmp_path):
    samples = result.spot_check()
    in_page = page.evaluate("Object.values(facts.samples).flat().map(pair => [pair.a, pair.b, pair.sample])")
    assert in_page == samples[["a", "b", "sample"]].to_numpy().tolist() and (samples["sample"] == "merges").sum() == 200

    # As a doubtful pair is ruled. The check has not come to it, so it does not count.
    page.evaluate("rule({ ...facts.samples.merges[150], sample: undefined }, 'different')")
    shown = []
    for tab, keys in (("merges", "s" * 9 + "d"), ("near_misses", "ddsd")):
        page.click(f"#tabs [value={tab}]")
        page.keyboard.type(keys)
        shown.append(page.inner_text("#estimate"))
    assert shown[0].startswith("90.0% are right (95% interval: 59.7% to 98.2%)") and "from 4 of" in shown[1]
    said = align("eval", "--input", save(page, tmp_path)).stdout.splitlines()
    assert all(line.endswith(own) for line, own in zip(said, shown, strict=True))


def test_a_saved_file_has_the_runs_overrides_also_in_another_browser(open_page, table, result, tmp_path):
    absent = pd.DataFrame({"a": [STREET], "b": ["成都市人民路10号"]})
    earlier = pd.concat([result.doubtful(3)[["a", "b"]], absent]).assign(relation="different")
    page = open_page(dedupe(table, overrides=earlier))
    page.keyboard.type("d")
    assert len(pd.read_json(save(page, tmp_path), lines=True)) == 5

    page.click("#tabs >> text=Rulings")
    expect(page.locator("#rulings li", has_text=STREET)).to_contain_text("the input lacks one of its addresses")
    used = page.locator("#rulings li", has_text="· used by this run")
    used.first.get_by_role("button", name="change to same").click()
    used.first.get_by_role("button", name="remove").click()
    assert page.inner_text("#save") == "Save (2 unsaved)"
    assert sorted(pd.read_json(save(page, tmp_path), lines=True).relation) == ["different"] * 3 + ["same"]


def test_rulings_stay_with_their_table(open_page, page, result, tmp_path):
    page.keyboard.type("s")
    other = open_page(dedupe([STREET, HOME]))
    assert other.inner_text("#save") == "Save" and other.locator("#rulings li").count() == 0
    assert other.locator("#overview").is_visible()  # It has no duplicates to list.

    a, b = result.doubtful(2).iloc[1][["a", "b"]]
    as_earlier_releases = "own => localStorage.setItem(`address-align ruling door ${own.a}`, JSON.stringify(own))"
    other.evaluate(as_earlier_releases, {"a": a, "b": b, "relation": "different", "at": 5, "saved": False})
    for each in (other, page):
        each.reload()
    assert other.locator("#rulings li").count() == 0 and ruled(page) == {0: "same", 1: "different"}


def test_undo_and_remove_after_saving_show_that_the_file_is_stale(page, tmp_path):
    page.keyboard.type("sd")
    save(page, tmp_path)
    page.locator("#doubtful li .remove").first.click()
    assert ruled(page) == {1: "different"} and page.inner_text("#save") == "Save (1 unsaved)"
    page.keyboard.press("u")
    assert ruled(page) == {0: "same", 1: "different"} and page.inner_text("#save") == "Save"
    page.keyboard.press("u")
    assert ruled(page) == {0: "same"} and page.inner_text("#save") == "Save (1 unsaved)"


def test_a_ruling_that_an_append_cannot_meet_is_not_shown_as_used(open_page, tmp_path):
    dedupe([HOME, SPELLINGS[0]], output=tmp_path)
    rulings = pd.DataFrame({"a": [HOME], "b": [SPELLINGS[0]], "relation": "different"})
    page = open_page(dedupe([STREET], output=tmp_path, append=True, overrides=rulings))
    expect(page.locator("#rulings li")).to_contain_text("but not met")


def test_the_first_address_alone_leaves_when_it_is_taken_out(open_page, tmp_path):
    addresses = [HOME, *SPELLINGS]
    page = open_page(dedupe(addresses))
    first = find(page, HOME).locator(".member").first
    first.get_by_role("button", name="take out").click()
    expect(first).to_contain_text("out in the next run")
    sizes = dedupe(addresses, overrides=save(page, tmp_path)).records.set_index("address").entity_size
    assert sizes.pop(first.locator("[lang=zh]").inner_text()) == 1 and set(sizes) == {len(SPELLINGS)}


def test_rows_at_several_points_are_asked_about_once_and_say_why_they_joined(open_page):
    rows = [(STREET, "阳光药房", 104.05), (STREET, "阳光药房", 104.056)]
    rows += [(HOME, name, 120.1 + step / 2000) for name in ("云帆书店", "云帆书屋") for step in range(3)]
    table = pd.DataFrame(rows, columns=["address", "shop", "x"]).assign(y=30.3)
    result = dedupe(table, name_column="shop", longitude_column="x", latitude_column="y")
    page = open_page(result)
    assert len(result.pairs) > 2 and page.locator("#doubtful li").count() == len(result.doubtful()) == 1
    expect(find(page, STREET)).to_contain_text("also at another point")
    expect(find(page, STREET)).to_contain_text("m apart")


def test_the_largest_entities_skip_none(open_page, monkeypatch):
    monkeypatch.setattr(entities, "MOST_LINES", 150)
    alike = [f"南京市珠江路{number}号" for number in range(1, 200)] * 3
    page = open_page(dedupe([*alike, HOME, SPELLINGS[0]]))
    page.click("text=Largest entities")
    while (more := page.locator("#largest >> text=Show more")).is_visible():
        more.click()
    listed = page.locator("#largest li").all_inner_texts()
    assert len(listed) > 100 and all("rows: 3" in text for text in listed)


def test_the_server_finds_exact_texts_and_words_and_says_when_it_cuts(open_page, align_command, tmp_path, monkeypatch):
    vague = "大通县青林乡泉家湾村"
    addresses = [f"{vague} 王先生 13800000000", HOME, *(f"上海市真北路{number}号" for number in range(1, 251))]
    dedupe(pd.DataFrame({"address": addresses, "shop": "a"}), output=tmp_path, within_column="shop")
    with serving(align_command, tmp_path) as url, open_page(url) as page:

        def found(text, kind):
            answer = page.evaluate("text => findOnServer(text)", text)
            return [entity["members"][0][0] for entity in answer[kind]], answer["more"]

        assert found(addresses[0], "sure") == ([vague], False) and found(HOME, "sure") == ([HOME], False)
        assert len(found("真北路 24", "by_words")[0]) == 13 and found("真北路", "by_words")[1]
        find(page, "真北路")
        expect(page.locator("#found")).to_contain_text("There are more")


def test_on_a_chinese_phone(open_page, result):
    page = open_page(result, locale="zh-CN", viewport={"width": 360, "height": 740})
    pair = page.locator("#doubtful li").first
    assert (
        "个实体" in page.inner_text("#headline") and "一致" in pair.inner_text() and "agrees" not in pair.inner_text()
    )
    assert pair.locator("[lang=zh]").first.bounding_box()["width"] > 18 * 15
    expect(page.locator("#search")).to_be_in_viewport()
    for tab in page.get_by_role("tab").all():
        tab.click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.click("#language")
    expect(page.locator("#headline")).to_contain_text("entities")


def test_both_languages_have_every_word():
    words = page_words()
    assert words["en"].keys() == words["zh"].keys()
    # Results of earlier releases have pairs that `same_room` decided.
    assert words["reasons"].keys() == {*RULE_NAMES, *KEPT_APART, "same_room"} - {"override"}


def test_a_cut_page_says_so_and_the_server_finds_the_rest(open_page, result, align_command, tmp_path, monkeypatch):
    shutil.copytree(result.path, tmp_path / "out")
    monkeypatch.setattr(entities, "MOST_LINES", 20)
    page = open_page(f"file://{write_report(str(tmp_path / 'out'))}")
    row = result.records.query("address_status == 'ok' and entity_size == 1").iloc[0]
    assert find(page, row.address).count() == 0 and "This page is cut" in page.inner_text("#found")

    with serving(align_command, tmp_path / "out", "--allowed-host", "review.example") as url, open_page(url) as page:
        # In other words than any row has, so only the server's index can find it.
        expect(find(page, "浙江省杭州市西湖区文三路369号3-501").first).to_contain_text(HOME)
        expect(page.locator("#found")).to_contain_text("The whole result was searched")
        assert page.evaluate("id => findOnServer(id)", row.entity_id)["sure"][0]["id"] == row.entity_id
        for host, status in (("review.example:80", 200), ("localhost", 200), ("other.example", 403)):
            assert page.request.get(url, headers={"host": host}).status == status
        asked = page.request.post(f"{url}/lookup", data={"address": HOME}, headers={"host": "other.example"})
        assert asked.status == 403


def test_a_site_opens_to_its_buildings_and_their_doors(open_page, result, align_command, tmp_path, monkeypatch):
    assert open_page(result).locator("#tabs [value=sites]").count() == 0
    estate = HOME.removesuffix("3栋501室")
    addresses = [HOME, SPELLINGS[0], f"{estate}3栋602室", f"{estate}8栋101室", HOSTILE]
    nested = dedupe(pd.DataFrame({"address": addresses}), output=tmp_path / "out", nested=True)
    page = open_page(nested)
    page.click("#tabs [value=sites]")
    page.click("text=buildings: 2")
    page.click("text=doors: 2")
    expect(page.locator("#sites li li li")).to_contain_text(["3栋501室", "3栋602室"])
    page.locator("#sites li li li button").first.click()
    expect(page.locator("#found .member")).to_have_count(2)
    page.click("#found >> text=its site")
    expect(page.locator("#found li")).to_contain_text([nested.records.site_id[0]])
    assert estate in find(page, nested.records.building_id[3]).inner_text()

    # The page holds no site of one row.
    assert find(page, nested.records.site_id[4]).count() == 0
    with serving(align_command, nested.path) as url, open_page(url) as page:
        expect(find(page, nested.records.building_id[4])).to_contain_text([nested.records.site_id[4]])

    monkeypatch.setattr(sites, "MOST_DOORS_OF_ONE", 1)
    page = open_page(f"file://{write_report(str(nested.path))}")
    assert "of 4 rows. The table entities has all" in find(page, nested.records.site_id[0]).inner_text()


def test_align_report_writes_it_again(result, align, tmp_path):
    shutil.copytree(result.path, tmp_path / "out", ignore=shutil.ignore_patterns("*.html"))
    assert align("report", "out").returncode == 0
    assert (tmp_path / "out/report.html").read_bytes() == (result.path / "report.html").read_bytes()
    assert "not a result" in align("report", ".").stderr
