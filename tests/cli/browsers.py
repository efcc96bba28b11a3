"""What the tests of pages share. Without Playwright, a module that imports this is skipped."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect

ODD_NAMES = ["</script><b>bold</b>", '<a href="#">link</a>', "007", "新しい", "مرحبا", "&amp; %{x}"]
PHONE, A4 = {"width": 390, "height": 800}, {"width": 703, "height": 1000}
PATIENCE = 120_000  # milliseconds
expect.set_options(timeout=PATIENCE)


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def overflowing(page, selector):
    wider = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.id)"
    return page.locator(selector).evaluate_all(wider)
