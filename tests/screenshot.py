"""Retake the README's picture in the real Neo4j Browser. Run `kgrec demo` first.

python tests/screenshot.py [--user USER] [--item ITEM] [--out FILE]
"""

import argparse
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import BrowserContext, Locator, sync_playwright

from kgrec.api.browser import browser_link
from kgrec.server.managed import ensure_running

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
# Chromium's own services stay offline too.
_LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@contextmanager
def chromium() -> Iterator[BrowserContext]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[_LOOPBACK_ONLY])
        yield browser.new_context(viewport={"width": 1200, "height": 760}, device_scale_factor=1.5)


def draw(browser: BrowserContext, url: str) -> Locator:
    """Do as `kgrec db browser` says, and return the result's frame once it holds a picture."""
    page = browser.new_page()
    page.set_default_timeout(120_000)
    page.goto(url)
    page.get_by_test_id("password").fill(ensure_running().password)
    page.get_by_test_id("connect").click()
    page.get_by_test_id("frameCommand").filter(has_text=":params").wait_for()
    page.get_by_test_id("editor-Run").click()
    frame = page.get_by_test_id("frame").first
    frame.locator("svg g.node").first.wait_for()
    return frame


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="demo")
    parser.add_argument("--user", default="viewer-1")
    parser.add_argument("--item")
    parser.add_argument("--out", default=Path(__file__).parents[1] / "docs/images/why.png")
    options = vars(parser.parse_args())
    out = options.pop("out")
    with chromium() as browser:
        frame = draw(browser, browser_link("why", **options).url)
        frame.get_by_title("Fullscreen").click()
        frame.page.wait_for_timeout(3000)  # for the layout to settle
        frame.get_by_label("zoom-to-fit").click()
        frame.page.mouse.move(0, 0)
        frame.page.wait_for_timeout(1000)
        frame.page.screenshot(path=out)


if __name__ == "__main__":
    main()
