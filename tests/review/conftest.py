import shutil
import threading
from contextlib import ExitStack, closing
from socket import create_server

import pytest
import uvicorn
from browsing import settled, show
from playwright.sync_api import expect, sync_playwright
from stored import SCHEMA, invoice, store

from tabwright.core.answer import Answer
from tabwright.core.settings import load_settings
from tabwright.review.server import application
from tabwright.review.service import ReviewService


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        own = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        expect.set_options(timeout=60_000)
        yield own
        own.close()


@pytest.fixture
def slow_answer():
    """Holds back the answer to the question "slow" until it is set."""
    return threading.Event()


@pytest.fixture
def open_page(browser, slow_answer):
    """Opens the review of what has been stored, with an audit of so many checks if any are named."""

    def scripted(question):
        if question == "slow":
            slow_answer.wait()
        if question == "by vendor":
            return Answer([{"vendor": "<b>Acme</b>", "town": None}], "table", columns=["vendor", "town"])
        return Answer(f"answer to {question}")

    def opened(ask=scripted, audit=None):
        service = stack.enter_context(closing(ReviewService(load_settings())))
        if audit:
            service.begin_audit(audit)
        listener = stack.enter_context(create_server(("127.0.0.1", 0)))
        port = listener.getsockname()[1]
        server = uvicorn.Server(uvicorn.Config(application(service, ask, port, "key"), log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        page = stack.enter_context(closing(browser.new_page(viewport={"width": 1280, "height": 720})))
        stack.callback(slow_answer.set)
        page.on("pageerror", faults.append)
        page.goto(f"http://127.0.0.1:{port}/?token=key")
        settled(page)
        return page

    faults = []
    with ExitStack() as stack:
        yield opened
    assert faults == []


@pytest.fixture
def page(open_page):
    store(invoice("a", "Acme", "119.00"), invoice("b", "Birch", "150.00"), invoice("c", "Cedar", "170.00"))
    own = open_page()
    show(own, SCHEMA.root.name)
    return own
