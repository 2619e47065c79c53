import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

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
def page(browser, server, start_server):
    """A tab on the shared server. A console error, such as a CSP violation, fails the test.

    A test that provokes a refusal adds its status to `page.expected_statuses`.
    Asking for `start_server` makes the tab close before a test's own server stops.
    """
    context = browser.new_context(
        base_url=server.url, viewport={"width": 1366, "height": 800}, timezone_id="UTC"
    )
    context.add_init_script(_UNSEEN_UNTIL_DRAWN)
    tab = context.new_page()
    tab.expected_statuses = set()
    errors = []
    tab.on("pageerror", lambda error: errors.append(str(error)))
    tab.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield tab
    context.close()
    expected = [f"responded with a status of {status}" for status in tab.expected_statuses]
    assert [error for error in errors if not any(text in error for text in expected)] == []
