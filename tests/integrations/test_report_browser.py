"""The report in headless Chromium."""

import os
import shutil
from contextlib import closing

import pytest

from scrapy_selfheal.report import comparison
from scrapy_selfheal.report.document import write_report
from scrapy_selfheal.report.sanitize import InertPage
from scrapy_selfheal.store import open_store
from tests.harness import Site
from tests.report_stores import add_page_type, busy_page, new_page

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect

PATIENCE = 120_000  # milliseconds
IN_VIEW = "each => { const box = each.getBoundingClientRect(); return box.top > 0 && box.bottom < innerHeight }"
LATE = {
    "/prefetch": '<link rel="prefetch" href="{}/prefetch">',
    "/refresh": '<meta http-equiv="refresh" content="0; url={}/refresh">',
}


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("chromium is not installed, so the report cannot be tested in a browser")
    expect.set_options(timeout=PATIENCE)
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, timeout=PATIENCE)
        yield browser
        browser.close()


@pytest.fixture
def tab(browser):
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    context.set_default_timeout(PATIENCE)
    tab, errors = context.new_page(), []
    tab.on("pageerror", lambda error: errors.append(error))
    yield tab
    context.close()
    assert errors == []


@pytest.fixture
def store(store_path):
    return open_store(str(store_path))


@pytest.fixture
def show(store, tab, tmp_path):
    """Opens the report, and gives the frame of the last saved page."""

    def show():
        write_report(store, tmp_path / "report.html")
        tab.goto((tmp_path / "report.html").as_uri())
        return tab.locator("iframe").last.element_handle().content_frame()

    return show


def has_run(frame):
    return frame.locator("html").get_attribute("data-ran") is not None


def eventually(tab, holds):
    for _ in range(PATIENCE // 100):
        if holds():
            return True
        tab.wait_for_timeout(100)
    return False


def requests_to(site, tab):
    """Prefetches and refreshes come after a page has loaded, so this waits for those of pages that are opened later."""
    with closing(Site()) as other:
        other.pages = {f"{path}-page": markup.format(other.url) for path, markup in LATE.items()}
        later = tab.context.new_page()
        later.goto(f"{other.url}/prefetch-page")
        assert eventually(later, lambda: "/prefetch" in other.requested)
        later.goto(f"{other.url}/refresh-page", wait_until="commit")
        expect(later.get_by_text("Not found")).to_be_visible()
    return site.requested


@pytest.mark.parametrize("path", LATE)
def test_a_late_request_is_seen(tab, site, tmp_path, path):
    (tmp_path / "late.html").write_text(LATE[path].format(site.url))
    tab.goto((tmp_path / "late.html").as_uri(), wait_until="commit")
    assert path in requests_to(site, tab)


def test_the_busy_page_is_busy_when_nothing_stops_it(tab, site):
    site.pages["/"] = busy_page(site.url).replace("http-equiv", "name")
    tab.goto(site.url)
    wanted = {"/script", "/srcset", "/escaped", "/font", "/iframe", "/svg-image", "/preload"}
    assert eventually(tab, lambda: wanted <= set(site.requested))
    assert has_run(tab)


def test_a_saved_page_runs_nothing_and_loads_nothing(store, show, tab, site):
    add_page_type(store, page=busy_page(site.url))
    complaints = []
    tab.on("console", lambda message: complaints.append(message.text))
    frame = show()
    assert complaints == []  # neither the sandbox nor the policy had anything to stop
    frame.get_by_text("A link").click()
    frame.get_by_text("Send").dispatch_event("click")
    expect(frame.locator("h2").first).to_have_css("color", "rgb(1, 2, 3)")
    assert (requests_to(site, tab), has_run(frame), frame.url) == ([], False, "about:srcdoc")


def test_stripping_is_enough_alone(store, show, tab, site, tmp_path):
    add_page_type(store, page=busy_page(site.url))
    show()
    stripped = tab.locator("iframe").last.get_attribute("srcdoc").replace("Content-Security-Policy", "Nothing")
    (tmp_path / "stripped.html").write_text(stripped)
    tab.goto((tmp_path / "stripped.html").as_uri())
    expect(tab.get_by_text("Smoked oolong")).to_be_visible()
    assert (requests_to(site, tab), has_run(tab)) == ([], False)


def test_the_sandbox_and_the_policy_are_enough_alone(store, show, tab, site, monkeypatch):
    whole = busy_page(site.url) + f"<link rel=stylesheet href={site.url}/sheet><style>@import '{site.url}/in';</style>"
    monkeypatch.setattr(comparison, "inert_page", lambda *_: InertPage("", whole, False, False, False, set(), []))
    add_page_type(store)
    frame = show()
    assert frame.locator("script[src]").count() == 1
    assert (requests_to(site, tab), has_run(frame)) == ([], False)


@pytest.mark.parametrize(
    "head",
    [
        "<link rel=stylesheet href=lost.css>",
        "<style>main { display: none } body { visibility: hidden }</style>",
        "<style>html { overflow: hidden } body { height: 300px; overflow: auto }</style>",
    ],
    ids=["styles lost", "hidden until a script runs", "scrolls inside"],
)
def test_fields_far_down_a_page_are_brought_into_view(store, show, tab, head):
    add_page_type(store, page=new_page(head=head, before="<p>Menu</p>" * 300))
    frame = show()
    mark = frame.locator("selfheal-mark").first
    expect(mark).to_be_visible()
    expect(mark).to_have_text("Smoked oolong")
    assert eventually(tab, lambda: mark.evaluate(IN_VIEW))
    assert tab.evaluate("scrollY") == 0


def test_a_field_has_one_colour_of_its_own_on_both_pages(store, show, tab):
    add_page_type(store)
    show()
    colours = [
        frame.locator("selfheal-mark").evaluate_all("all => all.map(each => getComputedStyle(each).backgroundColor)")
        for frame in tab.main_frame.child_frames
    ]
    name, price = colours[0][:2]
    assert name != price
    assert colours == [[name, price] * 3] * 2


def test_a_field_is_chosen_with_the_keyboard(store, show, tab):
    add_page_type(store)
    frame = show()
    tab.get_by_role("button", name="name", exact=True).focus()
    tab.keyboard.press("Tab")
    tab.keyboard.press("Enter")
    chosen = frame.locator("selfheal-mark[data-selfheal-chosen]")
    expect(chosen).to_have_text(["12.50", "8.25", "19.00"])
    tab.keyboard.press("Space")
    expect(chosen).to_have_count(0)


@pytest.mark.parametrize("clipboard_api", [True, False])
def test_a_selector_is_copied(store, show, tab, clipboard_api):
    add_page_type(store)
    show()
    tab.evaluate("navigator.clipboard.writeText('')")
    if not clipboard_api:
        tab.evaluate("navigator.clipboard.writeText = undefined")
    tab.get_by_role("button", name="Copy the selector for price").press("Enter")
    tab.wait_for_selector("[data-words]")
    assert tab.evaluate("navigator.clipboard.readText()") == r"record.css('p.cost::text').re_first('[\\d.]+')"


def test_many_page_types_can_be_filtered(store, show, tab):
    for n in range(9):
        add_page_type(store, f"spider{n % 2}", site=f"site{n}.example", status="closed")
    show()
    tab.get_by_role("searchbox").fill("SITE3")
    expect(tab.locator(".page-type h3:visible")).to_have_text(["parse @ site3.example"])
    expect(tab.locator(".spider h2:visible")).to_have_text(["spider1"])


def test_a_narrow_dark_window_does_not_scroll_sideways(store, show, tab):
    add_page_type(store, "spider" * 20, site="long" * 30, crawls=[{"healthy": 1200, "failed": 3, "healed": 9}] * 28)
    tab.set_viewport_size({"width": 340, "height": 700})
    tab.emulate_media(color_scheme="dark")
    show()
    assert tab.evaluate("document.documentElement.scrollWidth") <= 340
    expect(tab.locator("body")).to_have_css("background-color", "rgb(14, 16, 21)")
