"""The dashboard, in headless Chromium, and its HTTP API."""

import base64
import re
import shutil
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

import streamproc
from examples.footage import frames
from examples.video import write_video
from live import monitoring, need, running, until
from streamproc.launch.desk import Desk
from streamproc.web.server import Server
from support import SHOWINGS, Camera, serving

expect.set_options(timeout=60_000)
HOSTILE = "<img src=x onerror=alert(1)>"
DROP = """([name, data]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name));
    const event = new DragEvent("drop", { dataTransfer, bubbles: true });
    document.getElementById("drop").dispatchEvent(event);
}"""
HAS_OUTLINE = """() => {
    const canvas = document.getElementById("overlay");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.some(Boolean);
}"""
SEEK = """(video, currentTime) =>
    new Promise((onseeked) => Object.assign(video, { onseeked, currentTime }))"""


@contextmanager
def browsing(link):
    need("chromium")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    quiet += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page, surprises = browser.new_page(), []
        page.on("pageerror", lambda error: surprises.append(error))
        page.on(
            "request", lambda r: r.url.startswith(link.partition("?")[0]) or surprises.append(r)
        )
        page.goto(link)
        yield page
        browser.close()
    assert surprises == []


@pytest.fixture(scope="module")
def served(media, tmp_path_factory):
    """The link to a server, and its folder."""
    folder = tmp_path_factory.mktemp("served") / "videos"
    folder.mkdir()
    shutil.copy(media / "match.mp4", folder)
    write_video(folder / "old.avi", frames(7, [showing for _, showing in SHOWINGS]), "msmpeg4")
    streamproc.index(folder / "archive", folder / "match.mp4")
    (folder / "keys.txt").write_text("private")
    (folder / "link.mp4").symlink_to(media / "match.mp4")
    with running("serve", folder) as process:
        yield until(lambda: re.search(r"http://\S+", "".join(process.messages)))[0], folder
        process.terminate()
        assert process.wait(30) == 0


def drop(page, name, path):
    expect(page.locator("#drop")).to_be_visible()
    page.evaluate(DROP, [name, base64.b64encode(path.read_bytes()).decode()])


def search(page, count):
    page.get_by_role("button", name="Search", exact=True).click()
    expect(page.locator("#status")).to_have_text(re.compile(f"^{count} appearances?$"))


@pytest.mark.parametrize("where", ["match.mp4", "old.avi", "archive"])
def test_a_dropped_image_is_found_and_a_hit_plays_with_its_outline(served, logos, where):
    with browsing(served[0]) as page:
        page.locator("#where").select_option(label=where)
        drop(page, f"{HOSTILE}.png", logos[0])
        search(page, 2)
        hit = page.locator("#results .hit", has_text="0:04.8")
        expect(hit).to_contain_text(HOSTILE)

        hit.click()

        until(lambda: page.evaluate(HAS_OUTLINE))
        expect(page.locator("#position")).to_have_text(re.compile(r"0:0[5-7]\."))
        page.locator("#least").fill("1")
        expect(page.locator("#results")).to_contain_text("Nothing scores that high")


def test_a_dragged_rectangle_is_found_and_a_rejection_changes_the_total(served):
    with browsing(served[0]) as page:
        page.locator("#where").select_option(label="match.mp4")
        expect(page.locator("#scrub")).to_have_attribute("max", "7")
        until(lambda: page.evaluate("() => document.getElementById('video').readyState > 1"))
        page.locator("#video").evaluate(SEEK, 5)
        screen = page.locator("#overlay").bounding_box()
        for x, y, press in ((352, 104, page.mouse.down), (448, 136, page.mouse.up)):
            page.mouse.move(
                screen["x"] + screen["width"] * x / 640, screen["y"] + screen["height"] * y / 360
            )
            press()
        search(page, 2)

        page.get_by_role("link", name="Review").click()
        expect(page.locator("#totals td").nth(1)).to_have_text("2.1")
        for key in ("a", "r", "e"):
            page.keyboard.press(key)

        expect(page.locator("#totals td").nth(1)).to_have_text("1.6")
        expect(page.locator("#taught")).to_contain_text("Added to the negatives")
        with page.expect_download() as download:
            page.locator("#download").click()
        assert "1 appearances, 1.6 s" in download.value.path().read_text()
        page.get_by_role("link", name="Search").click()
        expect(page.locator(".chip.negatives")).to_have_count(1)


def test_a_search_that_is_starting_hides_the_results_of_the_one_before(served, logos):
    with browsing(served[0]) as page:
        page.locator("#where").select_option(label="match.mp4")
        drop(page, "acme.png", logos[0])
        search(page, 2)
        held = []
        page.route(
            "**/api/search?*",
            lambda route: (
                held.append(route) if route.request.method == "POST" else route.fallback()
            ),
        )

        page.get_by_role("button", name="Search", exact=True).click()
        page.wait_for_timeout(1000)  # for the page to poll

        assert page.locator("#status").inner_text() == "Searching: 0 appearances so far"
        assert page.locator("#results .hit").count() == 0
        assert page.locator("#halt").is_hidden()  # it would stop the search before
        until(lambda: page.title() and held)[0].continue_()
        expect(page.locator("#status")).to_have_text("2 appearances")


def test_errors_are_shown(served):
    with browsing(served[0]) as page:
        drop(page, "notes.txt", served[1] / "keys.txt")

        expect(page.get_by_role("alert")).to_contain_text("not an image")


def test_the_monitor_shows_a_live_event_and_keeps_a_query_that_is_added(stack, logos, tmp_path):
    settings = {HOSTILE: f"http://{stack.enter_context(serving(Camera))}/"}, logos[1]
    with (
        monitoring(*settings, http=0, journal=tmp_path / "j") as log,
        browsing(log.run.link) as page,
    ):
        expect(page.locator("#verdict")).to_have_text("All is well: watching 1 of 1.")
        expect(page.locator("#feeds")).to_contain_text(re.compile("behind · 100.0% watched"))
        until(lambda: page.locator("#feeds img").evaluate("(image) => image.naturalWidth"))

        page.locator("#add-query").set_input_files(logos[0])

        expect(page.locator("#events")).to_contain_text(f"appeared acme {HOSTILE}")
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_label("Remove globex").click()
        until(lambda: log.run.queries == ["acme"])
    with monitoring(*settings, journal=tmp_path / "j") as log:
        assert log.next("appeared")["query"] == "acme"


def test_it_needs_its_token_its_host_and_its_origin(served):
    link = urlsplit(served[0])
    root, bearer = f"http://{link.netloc}", {"Authorization": f"Bearer {link.query[6:]}"}

    def status(path, **headers):
        return requests.get(root + path, headers=headers).status_code

    assert link.hostname == "127.0.0.1" and status("/api/library", **bearer) == 200
    assert [status(path) for path in ("/", "/api/library", "/api/library?token=é")] == [401] * 3
    assert status("/api/library", **bearer, Host=f"other.example:{link.port}") == 403
    assert status("/api/library", **bearer, Origin="http://other.example") == 403


def test_it_serves_only_the_media_in_its_folders_and_limits_uploads(served, media):
    (root, _, token), folder = served[0].partition("/?"), served[1]

    def call(method, path, **settings):
        return requests.request(method, f"{root}/api/{path}?{token}", **settings)

    assert call("GET", "file", params={"path": folder / "match.mp4"}).ok
    assert str(folder / "link.mp4") not in call("GET", "library").json()["videos"]
    for path in (
        media / "match.mp4",
        folder / "link.mp4",
        folder / "keys.txt",
        f"{folder}/../..",
        "\0",
    ):
        for page in ("file", "film", "length"):
            assert call("GET", page, params={"path": path}).status_code == 404
        assert call("POST", "search", json={"video": str(path), "queries": {}}).status_code == 404
    assert call("POST", "search", json={"stream": str(media / "match.mp4")}).status_code == 400
    assert call("POST", "search", json=[1]).status_code == 400
    assert call("POST", "uploads", data=bytes((64 << 20) + 1)).status_code == 413


def test_an_archive_s_finds_come_at_once_and_stop_ends_its_search(served, logos, monkeypatch):
    from streamproc_stages.archive import search

    listed, shortlist, is_find = [], search.shortlist, search.Search._is_find

    def noted(query, *rest):
        listed.append(query.name)
        return shortlist(query, *rest)

    def held_after_a_find(self, entry, looks, ranking, found):
        if found.count:
            self._bounds.stopped.wait(60)
        return is_find(self, entry, looks, ranking, found)

    monkeypatch.setattr(search, "shortlist", noted)
    monkeypatch.setattr(search.Search, "_is_find", held_after_a_find)
    with (
        closing(Desk([served[1]], {})) as desk,
        closing(Server(desk, "127.0.0.1", 0)) as server,
        browsing(server.link) as page,
    ):
        page.locator("#where").select_option(label="archive")
        for count, logo in enumerate(logos, 1):
            drop(page, logo.name, logo)
            expect(page.locator(".chip.examples")).to_have_count(count)
        page.get_by_role("button", name="Search", exact=True).click()
        expect(page.locator("#status")).to_have_text("Searching: 1 appearance so far")

        page.locator("#halt").click()

        expect(page.locator("#status")).to_have_text(re.compile("^[12] appearances?$"))
        assert page.locator("#notes").inner_text() == "the search was stopped, so there may be more"
    assert listed == ["acme"]
