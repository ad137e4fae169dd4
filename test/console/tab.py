"""A browser's tab, watched for all that the console must never do."""

from playwright.sync_api import ConsoleMessage, Locator, Page, expect
from rig import Logchute


class Tab:
    def __init__(self, page: Page) -> None:
        self.page = page
        self._origin = ""
        self._requests: list[str] = []
        self._complaints: list[str] = []
        self._tolerated: list[str] = []
        page.on("request", lambda request: self._requests.append(request.url))
        page.on("pageerror", lambda error: self._complaints.append(f"exception: {error}"))
        page.on("dialog", lambda dialog: self._complaints.append(f"dialog: {dialog.message}"))
        page.on("console", self._note)

    def open(self, logchute: Logchute, address: str = "/") -> None:
        self._origin = logchute.url
        self.page.goto(f"{logchute.url}#{address}")

    def tolerate(self, *failures: str) -> None:
        """Chromium reports each failed request as an error. These are those that the test brings about."""
        self._tolerated += failures

    def check(self) -> None:
        assert self._requests, "the test opened no page"
        assert [url for url in self._requests if not url.startswith(self._origin)] == []
        assert self._complaints == []

    def follow(self, name: str) -> None:
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def press(self, name: str) -> None:
        self.page.get_by_role("button", name=name, exact=True).click()

    def card(self, title: str) -> Locator:
        return self.page.get_by_role("region", name=title, exact=True)

    def node(self, name: str) -> Locator:
        return self.page.get_by_role("article", name=name, exact=True)

    def figure(self, label: str) -> Locator:
        return self.page.locator(f".tiles dt:text-is('{label}') + dd b")

    def column(self, card: str, number: int) -> Locator:
        """The cells of a table's column, counted from 1."""
        return self.card(card).locator(f"tbody td:nth-child({number})")

    def says(self, text: str) -> None:
        expect(self.page.locator("body")).to_contain_text(text)

    def _note(self, message: ConsoleMessage) -> None:
        text = message.text
        brought_about = text.startswith("Failed to load resource") and any(word in text for word in self._tolerated)
        if message.type in ("error", "warning") and not brought_about:
            self._complaints.append(f"{text} at {message.location['url']}")
