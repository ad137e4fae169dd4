"""The pipelines, their tables, dead letters and replays."""

import json
import re
import shlex
from pathlib import Path

from playwright.sync_api import Route, expect
from rig import Logchute, shop
from tab import Tab


def orders(count: int) -> list[str]:
    return [json.dumps({"id": i, "customer": {"country": "NO"}}) for i in range(count)]


def test_records_are_seen_to_flow_from_source_to_sink(tab: Tab, logchute: Logchute) -> None:
    tab.open(logchute)
    tab.says("Idle: no new records")
    expect(tab.card("shop").get_by_role("heading", level=3)).to_have_text(["till", "orders", "lake"])
    expect(tab.page.locator(".wire")).to_have_count(2)
    expect(tab.node("sink lake")).to_contain_text("No commit yet")

    logchute.append(orders(1200))
    tab.says("Data is flowing")
    expect(tab.figure("Landed")).to_have_text("1,200")
    expect(tab.figure("Waiting to land")).to_have_text("0")
    expect(tab.node("sink lake")).to_contain_text(re.compile(r"Committed \d+ s ago"))

    tab.follow("lake")
    expect(tab.page.get_by_role("img", name=re.compile("Records a second: at most [1-9]"))).to_be_visible()
    expect(tab.card("Since the process started").get_by_role("row", name="Landed 1,200")).to_be_visible()
    expect(tab.card("Details")).to_contain_text(str(logchute.folder / "table"))


def test_a_sink_is_paused_resumed_and_restarted_from_the_keyboard(tab: Tab, logchute: Logchute) -> None:
    tab.open(logchute)
    expect(tab.node("sink lake")).to_contain_text("running")
    tab.page.get_by_role("button", name="Pause lake").focus()
    tab.page.keyboard.press("Enter")
    expect(tab.node("sink lake").locator(".badge")).to_have_text("paused")
    tab.says("1 connector paused")
    assert re.search(r"shop\.lake +parquet sink +paused", logchute.status())

    logchute.append(orders(7))
    expect(tab.figure("Waiting to land")).to_have_text("7")
    expect(tab.node("sink lake").get_by_role("img", name="Lag in records: at most 7")).to_be_visible()

    # The page has been drawn several times since, and the focus has stayed.
    resume = tab.page.get_by_role("button", name="Resume lake")
    expect(resume).to_be_focused()
    expect(resume).to_be_enabled()
    tab.page.keyboard.press("Space")
    expect(tab.figure("Landed")).to_have_text("7")

    expect(tab.page.get_by_role("button", name="Restart lake")).to_be_enabled()
    tab.page.keyboard.press("Tab")
    with tab.page.expect_response("**/connectors/lake/restart") as restart:
        tab.page.keyboard.press("Enter")
    assert restart.value.ok
    logchute.append(orders(1))
    expect(tab.figure("Landed")).to_have_text("8")


def test_an_order_that_is_refused_says_why(tab: Tab, logchute: Logchute) -> None:
    tab.tolerate("409")
    tab.page.route("**/pause", lambda route: route.fulfill(status=409, json={"error": "<b>it is stopping</b>"}))
    tab.open(logchute)
    tab.press("Pause till")
    tab.says("The order to pause shop.till was not confirmed<b>it is stopping</b>")
    tab.press("Dismiss")
    expect(tab.page.locator(".notice")).to_have_count(0)


def test_a_failing_sink_gives_its_error_as_text_and_recovers(tab: Tab, tmp_path: Path) -> None:
    obstacle = tmp_path / "<img src=x onerror=alert(1)>"
    obstacle.touch()
    with Logchute(tmp_path, shop(path=f"{obstacle.name}/table")) as logchute:
        logchute.append(orders(3))
        tab.open(logchute)
        tab.says("1 connector in trouble")
        expect(tab.page.locator(".notice .cause")).to_contain_text(obstacle.name)
        expect(tab.page.locator("main img")).to_have_count(0)

        obstacle.unlink()
        tab.press("Restart lake")
        expect(tab.figure("Landed")).to_have_text("3")
        expect(tab.page.locator(".notice")).to_have_count(0)


def test_a_reload_shows_its_new_sink_or_why_it_was_refused(tab: Tab, logchute: Logchute) -> None:
    tab.open(logchute)
    logchute.write(shop(flush={"every": "soon"}))
    logchute.reload()
    expect(tab.page.locator(".notice")).to_contain_text('"soon" is not a duration')

    logchute.write(shop(name="pond", path="pond"))
    logchute.reload()
    expect(tab.card("shop").get_by_role("heading", level=3)).to_have_text(["till", "orders", "pond"])
    expect(tab.page.locator(".notice")).to_have_count(0)
    tab.open(logchute, "/pipelines/shop/lake")
    tab.says("This process has no such connector")


def test_a_table_shows_its_schema_and_commits(tab: Tab, logchute: Logchute) -> None:
    tab.open(logchute)
    logchute.append(orders(5))
    expect(tab.figure("Landed")).to_have_text("5")
    tab.follow("lake")
    tab.follow("Table")
    for row in ("id int64", "customer struct", "country string"):
        expect(tab.card("Schema").get_by_role("row", name=row)).to_be_visible()

    expect(tab.column("Latest commits", 4)).to_have_text(["5"])
    tab.card("Latest commits").get_by_text("1 file from 1 range").click()
    [file] = (logchute.folder / "table").glob("[!_]*.parquet")
    expect(tab.card("Latest commits").get_by_text(file.name)).to_be_visible()
    tab.follow("0 to 5")  # The source's transaction marker has the last offset.
    expect(tab.column("Records", 2)).to_have_text(["0", "1", "2", "3", "4"])


def test_dead_letters_give_their_reasons_and_lead_to_their_records(tab: Tab, logchute: Logchute) -> None:
    tab.open(logchute, "/pipelines/shop/lake/dead")
    tab.says("No dead letters")
    tab.follow("Pipelines")
    logchute.append([*orders(2), *(f"<script>alert({i})</script>" for i in range(30))])
    tab.follow("30 dead")
    expect(tab.column("Reasons", 1)).to_have_text(["30"])
    expect(tab.column("Reasons", 3)).to_contain_text("invalid JSON")
    expect(tab.column("Letters", 4)).to_have_count(25)
    command = shlex.split(tab.page.locator(".command code").inner_text())
    assert command[:3] == ["logchute", "dead", "retry"]
    logchute.command(*command[1:], "--dry-run")

    tab.follow("Newer")
    expect(tab.column("Letters", 4)).to_contain_text([f"<script>alert({i})</script>" for i in range(25, 30)])
    tab.follow("orders/0@31")
    expect(tab.card("Value").locator("pre")).to_have_text("<script>alert(29)</script>")


def test_a_replay_plan_changes_nothing_and_its_command_carries_it_out(tab: Tab, logchute: Logchute) -> None:
    tab.tolerate("400")
    tab.open(logchute)
    logchute.append(orders(10))
    expect(tab.figure("Landed")).to_have_text("10")
    files = set((logchute.folder / "table").glob("*.parquet"))
    tab.open(logchute, "/pipelines/shop/lake/replay")

    tab.page.get_by_label("From", exact=True).fill("yesterday")
    tab.press("Show the plan")
    tab.says('"yesterday" is not a point in the log')
    tab.page.get_by_label("From", exact=True).fill("latest")
    tab.press("Show the plan")
    tab.says("Nothing to replay")
    tab.page.get_by_label("From", exact=True).fill("0:4")
    tab.press("Show the plan")
    expect(tab.figure("Replaces")).to_have_text("10")
    expect(tab.card("Plan").locator("td")).to_have_text(["orders/0", "4 to 10", "0 to 10"])
    assert set((logchute.folder / "table").glob("*.parquet")) == files

    command = shlex.split(tab.page.locator(".command code").inner_text())
    assert "Replaced 10 rows" in logchute.command(*command[1:], "--yes")
    tab.follow("Table")
    expect(tab.card("Latest commits")).to_contain_text("rewritten")


def test_a_count_beyond_53_bits_keeps_every_digit(tab: Tab, logchute: Logchute) -> None:
    def inflate(route: Route) -> None:
        status = json.loads(logchute.status("--json"))
        status["pipelines"][0]["connectors"][1]["counters"]["landed"] = 2**63 - 1
        route.fulfill(json=status)

    tab.page.route("**/api/v1/status*", inflate, times=1)
    tab.page.clock.install()
    tab.page.clock.pause_at(2**31)  # The page does not ask again.
    tab.open(logchute)
    expect(tab.figure("Landed")).to_have_text("9,223,372,036,854,775,807")
