"""Pages in a real Chromium."""

import contextlib
import functools
import shutil

from playwright.sync_api import sync_playwright

RUNNING = contextlib.ExitStack()
"""It ends the browser, and is closed after the last test."""


@functools.cache
def chromium():
    """Return this process's one browser. Its pages share no storage."""
    playwright = RUNNING.enter_context(sync_playwright())
    # The whole browser makes a window for each page, which more than doubles the CPU time.
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    return playwright.chromium.launch(executable_path=program)


@contextlib.contextmanager
def watched(**context):
    """A page that fails if it asks for anything but files, or raises or logs an error."""
    page, faults = chromium().new_page(**context), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda x: x.url.startswith(("file:", "data:")) or faults.append(x))
    with contextlib.closing(page):
        yield page
    assert faults == []


@contextlib.contextmanager
def opened(path, **context):
    """Fails if the page asks for anything but itself, or raises an error."""
    with watched(**context) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        yield page
        assert {url for url in requests if not url.startswith("data:")} == {path.as_uri()}
