"""What holds on every page: the token, a lost server, the policy, the keyboard, dark mode and narrow windows."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import Error, expect
from rig import Logchute
from tab import Tab


def test_a_token_is_asked_for_and_kept_by_the_tab(tab: Tab, tmp_path: Path) -> None:
    tab.tolerate("401")
    with Logchute(tmp_path, token="open-sesame") as logchute:
        tab.open(logchute, "/cluster")
        expect(tab.page.get_by_label("Token")).to_be_focused()
        tab.page.keyboard.type("open-barley\n")
        tab.says("The server refused that token.")

        tab.page.get_by_label("Token").fill(" open-sesame ")
        tab.press("Sign in")
        expect(tab.figure("Brokers up")).to_have_text("1")
        tab.page.reload()
        expect(tab.figure("Brokers up")).to_have_text("1")
        assert "sesame" not in tab.page.url + tab.page.content() + json.dumps(tab.page.context.storage_state())

        tab.press("Sign out")
        expect(tab.page.get_by_label("Token")).to_be_visible()
        expect(tab.page.get_by_text("refused")).to_have_count(0)


def test_a_lost_server_is_not_taken_for_a_healthy_one(tab: Tab, logchute: Logchute) -> None:
    tab.tolerate("503")
    tab.open(logchute)
    tab.says("Idle: no new records")
    logchute.kill()
    expect(tab.page.get_by_role("alert")).to_contain_text("Logchute is not available")
    expect(tab.page.locator(".verdict")).to_have_text("Unknown")

    logchute.append(['{"id": 1}'])
    logchute.start()
    expect(tab.figure("Landed")).to_have_text("1")
    expect(tab.page.get_by_role("alert", include_hidden=True)).to_be_empty()


def test_what_is_empty_or_missing_says_so(tab: Tab, tmp_path: Path) -> None:
    tab.tolerate("404")
    with Logchute(tmp_path) as logchute:
        for address, text in {
            "/": "This process runs no pipelines",
            "/topics": "There are no topics yet",
            "/groups": "There are no groups yet",
            "/topics/<b>gone": "topic <b>gone does not exist",
            "/groups/gone": "group gone does not exist",
            "/topics/100%": "There is no such page",
            "/pipelines/a/b": "This process has no such connector",
            "/nowhere": "There is no such page",
        }.items():
            tab.open(logchute, address)
            tab.says(text)


def test_the_policy_forbids_parsing_a_string_as_markup(tab: Tab, logchute: Logchute) -> None:
    tab.open(logchute)
    unwatched = tab.page.context.new_page()
    unwatched.goto(logchute.url)
    with pytest.raises(Error, match="TrustedHTML"):
        unwatched.evaluate("() => { document.body.innerHTML = '<b>bold</b>' }")


def test_the_keyboard_reaches_the_content(tab: Tab, logchute: Logchute) -> None:
    tab.open(logchute)
    tab.says("Idle: no new records")
    for key in ("Tab", "Enter", "Tab", "Enter"):  # Past the masthead, to the first connector.
        tab.page.keyboard.press(key)
    expect(tab.page).to_have_title("till · Logchute")
    expect(tab.page.get_by_role("main")).to_be_focused()


def test_dark_mode_follows_the_system(tab: Tab, logchute: Logchute) -> None:
    tab.open(logchute)
    expect(tab.page.locator("body")).to_have_css("background-color", "rgb(244, 246, 248)")
    tab.page.emulate_media(color_scheme="dark")
    expect(tab.page.locator("body")).to_have_css("background-color", "rgb(14, 19, 24)")


def test_every_view_fits_a_narrow_window(tab: Tab, logchute: Logchute) -> None:
    tab.page.set_viewport_size({"width": 360, "height": 740})
    logchute.append([json.dumps({"long" * 40: "word" * 200}), "junk" * 200])
    tab.open(logchute)
    for address, text in {
        "/": "1 dead",
        "/pipelines/shop/till": "Records read",
        "/pipelines/shop/lake": "Lag in time",
        "/pipelines/shop/lake/table": "1 file",
        "/pipelines/shop/lake/dead": "junkjunk",
        "/pipelines/shop/lake/replay?from=earliest": "logchute replay",
        "/topics": "Offsets held",
        "/topics/orders": "longlong",
        "/topics/orders/partitions": "End offset",
        "/topics/orders/settings": "cleanup.policy",
        "/topics/orders/records/0/0": "wordword",
        "/groups": "shop.lake",
        "/groups/shop.lake": "Committed offset",
        "/cluster": "Brokers up",
    }.items():
        tab.open(logchute, address)
        tab.says(text)
        assert tab.page.evaluate("() => document.documentElement.scrollWidth") == 360, address
