"""The report in headless Chromium."""

import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from address_align import dedupe
from address_align.inputs.files import from_path
from address_align.inputs.labels import read_labelled_pairs
from address_align.settings import Settings

HOSTILE = "南京市珠江路1号</script><img src=x onerror=document.title=1>$style大厦"
_OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def result(usual, sample_path):
    table = pd.read_parquet(sample_path, columns=["address"])
    table = pd.concat([table[100:], pd.DataFrame({"address": [HOSTILE] * 30 + ["无 13800000000"] * 20})])
    return dedupe(table, previous=usual.path)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)


@pytest.fixture
def page(result, browser):
    """It may ask for nothing but itself, and may not fail."""
    page, trouble = browser.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith(("file:", "blob:")) or trouble.append(request.url))
    page.goto((result.path / "report.html").as_uri())
    yield page
    assert trouble == []


def test_it_shows_the_run_and_addresses_stay_text(page, result):
    assert f"1,950 rows are {result.run['entities']:,} entities" in page.inner_text("#headline")
    assert page.locator("#stages .bar").count() == len(result.run["stages"])
    assert "agrees: " in page.locator("#doubtful li").first.inner_text()
    page.click("text=Largest entities")
    assert HOSTILE in page.locator("#largest li").first.inner_text()
    assert (page.locator("img").count(), page.title()) == (0, "address-align report")
    page.click("button:text-is('Changes')")
    assert f"{result.run['changes']['retired']} retired" in page.inner_text("#changes p")
    assert "13800000000" not in page.content()


def test_search_and_marks(page):
    page.click("text=Largest entities")
    assert page.locator("#largest mark").count() > 0
    page.keyboard.type("/珠江路1号 ONERROR")
    assert page.locator("li:visible").count() == 1
    assert page.evaluate("marked('文三路369号', '文二路39号').innerHTML") == "文<mark>三</mark>路3<mark>6</mark>9号"


def test_rulings_by_keyboard_are_read_as_overrides_and_as_labels(page, result, tmp_path):
    page.keyboard.type("dsjsu")
    page.reload()
    with page.expect_download() as saving:
        page.keyboard.press("w")
    saving.value.save_as(file := tmp_path / saving.value.suggested_filename)
    labelled, doubtful = read_labelled_pairs(from_path(str(file), Settings()), Settings()), result.doubtful(2)
    assert labelled.to_numpy().tolist() == doubtful[["a", "b"]].assign(label=["different", "same"]).to_numpy().tolist()
    pairs = dedupe(result.records[["address"]], overrides=file).pairs.query("decided_by == 'override'")
    assert (pairs.entity_id_a == pairs.entity_id_b).tolist() == [False, True]


def test_align_report_writes_it_again(result, align, tmp_path):
    shutil.copytree(result.path, tmp_path / "out", ignore=shutil.ignore_patterns("*.html"))
    assert align("report", "out").returncode == 0
    assert (tmp_path / "out/report.html").read_bytes() == (result.path / "report.html").read_bytes()
    assert "not a result" in align("report", ".").stderr
