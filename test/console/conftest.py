from collections.abc import Iterator
from pathlib import Path

import pytest
from nodes import PATIENCE
from playwright.sync_api import Browser, expect, sync_playwright
from rig import Logchute, launch_chromium, shop
from tab import Tab


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright, launch_chromium(playwright) as launched:
        yield launched


@pytest.fixture
def tab(browser: Browser) -> Iterator[Tab]:
    """Fails the test if a request leaves the origin, or the browser reports an error."""
    with browser.new_context(reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE * 1000)
        watched = Tab(context.new_page())
        # A page goes on asking between the end of the test's process and the end of the test.
        watched.tolerate("net::ERR_CONNECTION", "net::ERR_EMPTY_RESPONSE")
        yield watched
        watched.check()


@pytest.fixture
def logchute(tmp_path: Path) -> Iterator[Logchute]:
    """Runs the pipeline shop, whose file is empty so far."""
    (tmp_path / "orders.jsonl").touch()
    with Logchute(tmp_path, shop()) as running:
        yield running
