"""Headless Chromium, which can reach nothing but loopback."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

LAPTOP = {"width": 1440, "height": 900}
A4_TEXT_WIDTH = 688  # pixels, between the report's margins
WIDEST = """() => Math.max(document.documentElement.scrollWidth, ...[...document.querySelectorAll(
    'body :not(svg *)')].map(e => e.getBoundingClientRect().left + e.scrollWidth))"""
expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    """Gives a function that opens an address on a laptop's screen, each time in a new profile."""
    program = shutil.which("chromium")
    assert program, "install Chromium, as with: apt-get install chromium"
    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=program, args=[only_loopback])

        def visit(url, **size):
            for earlier in browser.contexts:  # MLflow's pages keep polling
                earlier.close()
            page = browser.new_page(viewport=LAPTOP | size)
            page.set_default_timeout(60_000)
            page.goto(url)
            return page

        yield visit
        browser.close()


def squeezed(text):
    return "".join(text.split()).replace("ﬁ", "fi").replace("ﬂ", "fl").replace("ﬀ", "ff")


def expect_first_screen(report, sentence):
    """The first finding's sentence and its pictures are whole in view, without scrolling."""
    first = report.locator(".lead").first
    expect(first.get_by_text(sentence, exact=True)).to_be_in_viewport(ratio=1)
    assert first.locator("img").count() >= 6
    for picture in first.locator("img").all():
        expect(picture).to_be_in_viewport(ratio=1)
        expect(picture).not_to_have_js_property("naturalWidth", 0)
