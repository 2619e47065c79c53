import shutil
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from collector.api.author import NAME_COOKIE

_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")
_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]
# Playwright would use a page that the browser has not drawn yet, which no person can.
_UNSEEN_UNTIL_DRAWN = """
    const sheet = new CSSStyleSheet();
    sheet.replaceSync("body { scale: 0 }");
    document.adoptedStyleSheets = [sheet];
    requestAnimationFrame(() => sheet.replaceSync(""));
"""

expect.set_options(timeout=20_000)


# Playwright keeps an event loop running on this thread, which would break later tests' asyncio.
@pytest.fixture(scope="module")
def browser():
    # With none on PATH, Playwright uses its own download, and fails if there is none.
    path = next(filter(None, map(shutil.which, _BROWSERS)), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_OFFLINE)


@pytest.fixture
def open_tab(browser, server, start_server):
    """Opens a tab on the shared server, in a browser of its own whose user has this name.

    A console error, such as a CSP violation, fails the test. A test that provokes a refusal adds
    its status to the tab's `expected_statuses`.
    Asking for `start_server` makes the tabs close before a test's own server stops.
    """
    opened = []

    def open_(name=None):
        context = browser.new_context(
            base_url=server.url, viewport={"width": 1366, "height": 800}, timezone_id="UTC"
        )
        context.add_init_script(_UNSEEN_UNTIL_DRAWN)
        if name:
            context.add_cookies([{"name": NAME_COOKIE, "value": quote(name), "url": server.url}])
        tab, errors = context.new_page(), []
        tab.expected_statuses = set()
        tab.on("pageerror", lambda error: errors.append(str(error)))
        tab.on("console", lambda message: message.type == "error" and errors.append(message.text))
        opened.append((tab, errors))
        return tab

    yield open_
    for tab, _ in opened:
        tab.context.close()
    for tab, errors in opened:
        expected = [f"responded with a status of {status}" for status in tab.expected_statuses]
        assert [error for error in errors if not any(text in error for text in expected)] == []


@pytest.fixture
def page(open_tab):
    return open_tab("Tester")
