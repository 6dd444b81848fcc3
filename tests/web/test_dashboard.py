"""The page in real headless Chromium."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright
from web.servers import DAY, HACKED, MARKUP, START, TOKEN, ordinary, run, serving, write_log

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
    if not found:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=["--disable-gpu"])


@pytest.fixture
def visit(browser):
    """Open a page, which must then log no error but those allowed, and ask no other server."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 900}), []
    context.clock.install()  # it runs as usual, but can be put forward

    def open_page(server, query="", allowed=None):
        def logged(message):
            if message.type in ("error", "warning") and not (allowed and allowed in message.text):
                faults.append(message.text)

        page = context.new_page()
        page.on("console", logged)
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(server.url) or faults.append(sent.url))
        page.goto(server.url + query)
        return page

    yield open_page
    context.close()
    assert faults == []


def total(page):
    return page.locator("#figures strong").first


def test_changing_the_span_and_opening_an_incident(server, visit):
    page = visit(server)
    expect(total(page)).to_have_text("20,120")
    expect(page.locator("#incidents")).to_contain_text(MARKUP)
    expect(page.locator("#clusters .cluster")).to_have_count(
        len(server.ask("clusters")["clusters"])
    )

    page.get_by_role("button", name="1 day").click()
    day = server.ask("overview", last="1d")
    expect(total(page)).to_have_text(f"{day['n']:,}")
    expect(page).to_have_url(f"{server.url}?last=1d")
    expect(page.locator("#incidents")).not_to_contain_text(MARKUP)
    expect(page.locator("#map .point")).to_have_count(len(day["map"]) + day["alerts"])
    expect(page.locator("#changes")).to_contain_text("against")

    page.locator("#incidents").get_by_text(HACKED).click()
    (incident,) = (i for i in server.ask("incidents")["items"] if i["entity"] == HACKED)
    reasons = [reason["text"] for reason in incident["reasons"]]
    assert reasons
    expect(page.locator("dialog li")).to_have_text(reasons)
    expect(page.locator("dialog tbody")).to_contain_text("+22099123059")
    page.get_by_role("dialog").get_by_role("button", name="Show older").click()
    expect(page.locator("dialog tbody tr")).to_have_count(incident["count"])

    page.reload()  # the URL holds all of it
    expect(page.locator("dialog li")).to_have_text(reasons)
    expect(total(page)).to_have_text(f"{day['n']:,}")
    page.keyboard.press("Escape")
    expect(page).to_have_url(f"{server.url}?last=1d")


def test_dates_dragging_axes_profiles_and_search(server, visit):
    page = visit(server)
    page.get_by_role("button", name="Dates").click()
    page.get_by_label("From (UTC)").fill("2026-03-15T00:00")
    page.get_by_label("To (UTC)").fill("2026-03-18T00:00")
    page.get_by_role("button", name="Show", exact=True).click()
    chosen = server.ask("clusters", **{"from": "2026-03-15", "to": "2026-03-18"})
    expect(total(page)).to_have_text(f"{chosen['n']:,}")
    page.go_back()
    expect(total(page)).to_have_text("20,120")

    page.get_by_label("Horizontal axis").select_option("international")
    expect(page.locator("#map .xtick")).to_have_text(["0%", "50%", "100%"])
    page.locator("#clusters .cluster").first.click()
    expect(page.locator(".profile")).to_contain_text("Most unusual")

    page.get_by_label("Find a caller").fill(HACKED)
    page.keyboard.press("Enter")
    expect(page.locator("#incidents")).not_to_contain_text(MARKUP)
    expect(page.locator("#incidents")).to_contain_text(HACKED)

    page.locator("#traffic").drag_to(
        page.locator("#traffic"),
        source_position={"x": 300, "y": 100},
        target_position={"x": 600, "y": 100},
        steps=4,
        force=True,  # Plotly covers the page during a drag
    )
    expect(total(page)).not_to_have_text("20,120")
    assert "from=2026-03-15" in page.url


def test_text_from_a_record_stays_text(server, visit):
    page = visit(server, "?to=2026-03-17")
    page.locator("#traffic .scatterlayer .point").last.hover(force=True)
    expect(page.locator("#traffic .hovertext")).to_contain_text(MARKUP)
    page.locator("#incidents").get_by_text(MARKUP).click()
    expect(page.locator("dialog h2")).to_have_text(MARKUP)
    expect(page.locator("dialog tbody")).to_contain_text(MARKUP)
    expect(page.locator("main a, main img, dialog a, dialog img")).to_have_count(0)


def test_a_phone_needs_no_sideways_scrolling(server, visit):
    page = visit(server, "?last=1d")
    page.set_viewport_size({"width": 360, "height": 740})
    page.reload()
    expect(page.locator("#map .point").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_an_empty_span_and_a_wrong_one_say_so(server, visit):
    page = visit(server, "?from=2020-01-01&to=2020-01-02", allowed="422")
    expect(page.locator("#clusters")).to_have_text("No calls in this span.")
    page.goto(f"{server.url}?last=soon")
    expect(page.locator("#notices")).to_contain_text("last should be a duration")
    page.get_by_role("button", name="All").click()
    expect(total(page)).to_have_text("20,120")


def test_the_page_follows_a_store_from_empty_to_stale(tmp_path, visit):
    store = tmp_path / "later.db"
    with serving("--store", store) as server:
        page = visit(server, allowed="ERR_CONNECTION")
        expect(page.get_by_text("No records yet")).to_be_visible()

        run("replay", write_log(tmp_path / "a.csv", ordinary(100, START, DAY)), "--store", store)
        expect(page.locator("#notices")).to_contain_text("Warming up: waiting for 400 more records")
        expect(total(page)).to_have_text("100")
        expect(page.get_by_text("No records yet")).to_be_hidden()

        run("replay", write_log(tmp_path / "b.csv", ordinary(50, START + DAY)), "--store", store)
        page.clock.fast_forward(30_000)  # past its rest between reloads
        expect(total(page)).to_have_text("150")

        with closing(sqlite3.connect(store)) as database, database:
            database.execute("UPDATE shards SET checkpointed = checkpointed - 3 * 3600")
        expect(page.locator("#state")).to_have_text("Stale")
        expect(page.locator("#notices")).to_contain_text("Nothing has been stored for 3 h")

        server.stop()
        expect(page.locator("#state")).to_have_text("Out of date")
        expect(total(page)).to_have_text("150")


def test_a_token_opens_a_table_with_no_times(tmp_path, visit):
    rows = (f"{i % 2 * 50 + i % 7},{'ab'[i % 2]}\n" for i in range(1000))
    (tmp_path / "t.csv").write_text("<b>size,kind\n" + "".join(rows) + "9000,a\n")
    (tmp_path / "t.toml").write_text(
        'records = "table"\n[features."<b>size"]\n'
        '[features.kind]\ntype = "nominal"\ncategories = ["a", "b"]\n'
    )
    run("replay", tmp_path / "t.csv", "--config", tmp_path / "t.toml", "--store", tmp_path / "t.db")
    with serving("--store", tmp_path / "t.db", token=TOKEN) as server:
        page = visit(server, allowed="401")
        page.get_by_label("Token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.locator("#notices")).to_have_text("That is not the token.")
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(total(page)).to_have_text("1,001")
        expect(page.locator("#clusters th").nth(3)).to_have_text("<b>size")
        expect(page.locator("#map .ytick")).to_have_count(2)
        expect(page.locator("#spans")).to_be_hidden()
        expect(page.locator("#traffic")).to_be_hidden()
        assert TOKEN not in page.url
