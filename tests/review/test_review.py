"""The review page in Chromium, and its server's guards. The model is scripted; the scan is read for real."""

import json
import re
import shutil
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pytest
from pages import pdf, picture, saved, text_at, write
from playwright.sync_api import expect, sync_playwright
from support import INTEGER, TEXT, command, query, record, table, write_jsonl

import tabwright

pytestmark = pytest.mark.usefixtures("no_prefect")
SCHEMA = record(buyer=TEXT, parcels=INTEGER, goods=table("item", item=TEXT))
MARKUP = "<img src=x onerror=alert(1)>"
LETTER = f"🙂 {MARKUP} From Harbour Supplies Limited for Ida Moe: 12 parcels of rope, tar and oars."


def reply(question):
    if "Jon Berg" in question.text:
        return {"buyer": "Jon Berg", "parcels": 7}
    if "Ida Moe" in question.text:
        return {"buyer": "Harbour Suplies Limited", "parcels": 99, "goods": [{"item": MARKUP}, {"item": "rope"}]}
    return {"buyer": question.text.split()[0]}


@contextmanager
def reviewing(*flags):
    with subprocess.Popen(command("review", "--json", "--no-memory", *flags), stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.fixture
def extract(server):
    plan = {"columns": ["parcels"], "type": "one number"}
    server.answer(record=reply, plan=plan, code="SELECT sum(parcels) FROM record")
    Path("in").mkdir()
    Path("in/letter.txt").write_text(LETTER, encoding="utf-8")
    Path("in/blank.txt").touch()
    return lambda: tabwright.extract(
        "in", schema=SCHEMA, rounds=0, steps=0, learn=False, memory=False, **server.settings
    )


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        own, faults = browser.new_page(viewport={"width": 1280, "height": 720}), []
        own.on("pageerror", faults.append)
        own.on("dialog", faults.append)
        expect.set_options(timeout=60_000)
        yield own
        browser.close()
    assert faults == []


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def enter(page, opening_key, text):
    page.keyboard.press(opening_key)
    page.keyboard.type(text)
    press(page, "Enter")


def show(page, name):
    page.locator("nav").get_by_role("button", name=name).click()
    press(page)


def test_a_person_reviews_a_text_and_a_scan_by_keyboard(server, extract, page):
    write(
        "in/scan.png",
        saved(picture(pdf([text_at(72, 700, "Delivery note", "Buyer: Jon Berg", "Parcels: 7", step=30)]))),
    )
    write_jsonl("in/more.jsonl", ({"id": f"n{number}", "text": f"Shop{number:02} ordered."} for number in range(60)))
    extract()
    source, message, rows = page.locator("#source"), page.locator("#message"), page.locator("tbody tr")
    with reviewing(*server.flags) as url:
        page.goto(url)
        expect(rows.nth(1)).to_contain_text("does not say")  # The cell that a refusal left empty.
        expect(page.locator("#value")).to_have_value("Harbour Supplies Limited")
        expect(source.locator("mark")).to_have_text("Harbour Supplies Limited")
        expect(page.locator("#facts")).to_contain_text(
            re.compile("the model.*low, not yet calibrated.*spells it differently")
        )
        expect(source).to_contain_text(MARKUP)
        enter(page, "Enter", "Ida Moe")
        expect(page.locator("#grid")).not_to_contain_text("Harbour")

        press(page, "Control+ArrowRight")
        expect(rows).to_have_text([re.compile("99.*does not say")])
        enter(page, "Enter", "a dozen")
        expect(message).to_contain_text("is not a number")
        page.keyboard.press("Control+a")
        page.keyboard.type("12")
        press(page, "Enter", "Control+ArrowRight")
        expect(rows).to_have_text([re.compile("blank.txt.*it is empty")])

        show(page, "goods")
        expect(rows).to_contain_text([MARKUP, "rope"])
        press(page, "Control+Delete", "Alt+Enter")
        enter(page, "Enter", "oars")
        press(page, "ArrowUp", "Delete")
        expect(rows).to_have_text(["in/letter.txt", "in/letter.txtoars"])
        press(page, "Control+z")
        expect(rows).to_contain_text(["rope", "oars"])

        show(page, "record")
        page.locator("#only").click()  # Adding a row has narrowed the tables to its document.
        press(page, "PageDown")
        expect(page.locator("#range")).to_have_text("51–62 of 62")
        press(page, "Alt+ArrowDown", "Alt+ArrowDown")
        expect(rows.first).to_contain_text("Shop59")
        enter(page, "Control+f", "jon b")
        expect(rows).to_have_count(1)
        box, image = source.locator(".box"), source.locator("img")
        expect(box).to_be_visible()
        [(edges,)] = query("SELECT box FROM _cells WHERE value = 'Jon Berg'")
        inner, outer = box.bounding_box(), image.bounding_box()
        shown = (inner["x"] - outer["x"]) / outer["width"], (inner["y"] - outer["y"]) / outer["height"]
        assert shown == pytest.approx(edges[:2], abs=0.005)
        page.locator("#calls summary").first.click()
        expect(page.locator("#exchanges")).to_contain_text('"buyer": "Jon Berg"')
        page.locator("#calls summary").first.click()
        rows.get_by_text("Jon Berg").click()
        press(page, "Control+Enter", "ArrowRight", "Control+Enter")
        expect(page.locator("td.reviewed")).to_have_count(2)

        enter(page, "Control+k", "What is the sum of parcels?")
        expect(page.locator("#answer strong")).to_have_text("19")
        expect(rows).to_contain_text(["12", "7"])
        expect(page.locator("#facts")).to_contain_text("a person")
    assert query("SELECT buyer, parcels FROM record WHERE parcels > 0 ORDER BY 1") == [("Ida Moe", 12), ("Jon Berg", 7)]
    assert query("SELECT item FROM goods") == [("rope",), ("oars",)]


def test_the_server_gives_only_its_own_page_what_the_database_knows(extract):
    write("in/note.pdf", pdf([text_at(72, 700, "Buyer: Jon Berg", "Parcels: 7")]))
    extract()
    write("private.pdf", pdf([text_at(72, 700, "Not for the review")]))
    with reviewing() as url:
        root, token = url.split("/?token=")

        def status(path, body=None, **headers):
            headers = {"X-Token": token, "Content-Type": "application/json"} | headers
            try:
                with urllib.request.urlopen(urllib.request.Request(root + path, body, headers)) as response:
                    return response.status
            except urllib.error.HTTPError as error:
                return error.code

        accept = json.dumps({"document": "in/letter.txt", "action": "accept_document"}).encode()
        for stranger in ({"X-Token": ""}, {"X-Token": "é"}, {"Host": "example.com"}, {"Origin": "http://example.com"}):
            assert (status("/api/overview", **stranger), status("/api/decide", accept, **stranger)) == (403, 403)
        assert (status("/"), status(f"/?token={token}"), status("/page/../server.py")) == (403, 200, 404)
        assert query("FROM _corrections") == []
        assert status("/api/decide", accept, Origin=root) == 200

        for name in ("private.pdf", "in/../private.pdf", str(Path("private.pdf").absolute())):
            assert status(f"/api/picture?page=1&document={quote(name)}") == 404
        assert status("/api/rows?table=_documents") == 404
        hostile = quote("\"'; DROP TABLE record; --")
        assert status(f"/api/rows?table=record&sort={hostile}&within={hostile}&search={hostile}") == 200
        assert [status(f"/api/picture?page={number}&document=in/note.pdf") for number in (1, 9)] == [200, 404]
        Path("private.pdf").replace("in/note.pdf")
        assert status("/api/picture?page=1&document=in/note.pdf") == 404
