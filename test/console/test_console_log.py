"""Topics, records, groups and brokers."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from nodes import BINARY, PATIENCE, Cluster
from playwright.sync_api import expect
from rig import Logchute, shop
from tab import Tab

MARKUP = '<img src=x onerror="alert(1)"><script>alert(2)</script>&amp;'
NEW_YEAR = 1_767_225_600_000  # 2026-01-01T00:00:00Z


@pytest.fixture(scope="module")
def broker(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Logchute]:
    with Logchute(tmp_path_factory.mktemp("broker")) as running:
        yield running


def fill(brokers: str, topic: str, partitions: int, records: list[dict[str, Any]]) -> None:
    """Makes a topic with one replica, and writes records to it."""
    shape = [f"--partitions={partitions}", "--replicas=1"]
    subprocess.run([BINARY, "topic", "create", topic, *shape, f"--brokers={brokers}"], check=True, timeout=PATIENCE)
    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})
    for record in records:
        producer.produce(topic, **record)
    assert producer.flush(PATIENCE) == 0


def test_records_are_found_by_offset_and_by_time(tab: Tab, broker: Logchute) -> None:
    tab.tolerate("400")
    ticks = [{"value": str(i), "partition": i % 2, "timestamp": NEW_YEAR + 1000 * i} for i in range(120)]
    fill(broker.address, "ticks", 2, ticks)
    values, start = tab.column("Records", 5), tab.page.get_by_label("Start at")

    def shows(numbers: range) -> None:
        expect(values).to_have_text([str(n) for n in numbers])

    tab.open(broker, "/topics")
    tab.follow("ticks")
    shows(range(119, 69, -1))
    tab.follow("Older")
    shows(range(69, 19, -1))
    tab.follow("Oldest")
    shows(range(50))
    tab.follow("Newer")
    shows(range(50, 100))

    start.fill("2026-01-01T00:01:55Z")
    start.press("Enter")
    shows(range(115, 120))
    expect(tab.column("Records", 3).first).to_have_text("2026-01-01T00:01:55.000Z")

    start.fill("57")
    start.press("Enter")
    tab.says("offset 57 could be in any of 2 partitions")
    tab.page.get_by_role("combobox").select_option("1")
    tab.press("Show")
    shows(range(115, 120, 2))

    tab.page.go_back()
    tab.page.go_back()
    shows(range(115, 120))
    expect(start).to_have_value("2026-01-01T00:01:55Z")
    expect(tab.page.get_by_role("combobox")).to_have_value("")


def test_following_shows_new_records_and_leaves_typing_alone(tab: Tab, logchute: Logchute) -> None:
    tab.open(logchute)
    expect(tab.node("sink lake")).to_contain_text("running")
    tab.follow("orders")
    tab.says("No records")
    tab.follow("Follow")
    expect(tab.page.get_by_role("link", name="Stop following")).to_be_visible()
    start = tab.page.get_by_label("Start at")
    start.fill("half a tho")
    logchute.append(['{"id":1}', '{"id":2}'])
    expect(tab.column("Records", 5)).to_have_text(['{"id":2}', '{"id":1}'])
    expect(start).to_have_value("half a tho")
    expect(start).to_be_focused()


def test_whatever_a_record_holds_is_shown_as_text(tab: Tab, broker: Logchute) -> None:
    exact = '{"b":9007199254740993,"1":[1.10,{}],"b":"<b>\\"}</b>"}'
    records = [
        {"key": MARKUP, "value": MARKUP, "headers": [(MARKUP, MARKUP)]},
        {"value": exact},
        {"value": b"\xff\x00<"},
        {"value": "safe\u202egnp.exe\x1b[2J"},
        {"key": "", "value": None},
    ]
    fill(broker.address, "odd", 1, records)
    tab.open(broker, "/topics/odd?from=earliest&order=oldest")
    shown = [MARKUP, exact, "hex ff 00 3c", r"safe\u{202e}gnp.exe\u{1b}[2J", "null"]
    expect(tab.column("Records", 5)).to_have_text(shown)
    expect(tab.column("Records", 4)).to_have_text([MARKUP, "null", "null", "null", "empty"])
    expect(tab.page.locator("main :is(img, script, b)")).to_have_count(0)

    tab.follow("0")
    expect(tab.page.locator("main :is(pre, td > code)")).to_have_text([MARKUP] * 4)
    expect(tab.page.locator("main :is(img, script)")).to_have_count(0)

    tab.open(broker, "/topics/odd/records/0/1")
    value = tab.card("Value").locator("pre")
    expect(value).to_contain_text("9007199254740993")
    indented = '{\n  "b": 9007199254740993,\n  "1": [\n    1.10,\n    {}\n  ],\n  "b": "<b>\\"}</b>"\n}'
    assert value.text_content() == indented
    tab.follow("Show as written")
    expect(value).to_have_text(exact)


def test_a_large_record_is_cut_in_the_list_and_whole_on_its_page(tab: Tab, broker: Logchute) -> None:
    large = '"' + '\\"' * 400_000 + 'end"'
    fill(broker.address, "large", 1, [{"value": large}])
    tab.open(broker, "/topics/large")
    expect(tab.column("Records", 5)).to_have_text(large[:400] + "…")
    tab.follow("0")
    assert tab.card("Value").locator("pre").text_content() == large


def test_a_topic_shows_its_partitions_and_settings(tab: Tab, broker: Logchute) -> None:
    fill(broker.address, "shaped", 3, [{"value": "x", "partition": 2}] * 4)
    tab.open(broker, "/topics")
    tab.page.get_by_label("Name contains").fill("SHAP")
    tab.press("Filter")
    expect(tab.page.locator("tbody td")).to_have_text(["shaped", "healthy", "3", "1", "4", re.compile(r"\d+ B")])
    tab.follow("shaped")
    tab.follow("Partitions")
    expect(tab.column("Partitions", 5)).to_have_text(["0", "0", "4"])
    tab.follow("Settings")
    expect(tab.card("Settings").get_by_role("row", name="cleanup.policy delete default")).to_be_visible()


def test_a_group_of_any_name_shows_its_exact_offsets_and_lag(tab: Tab, broker: Logchute) -> None:
    name = f"a/b?c#d%e {MARKUP}"
    fill(broker.address, "read", 2, [{"value": "x", "partition": 0}] * 10)
    consumer = Consumer({"bootstrap.servers": broker.address, "group.id": name})
    consumer.commit(offsets=[TopicPartition("read", 0, 3), TopicPartition("read", 1, 2**62 + 1)], asynchronous=False)
    consumer.close()

    tab.open(broker, "/groups")
    tab.follow(name)
    expect(tab.page.get_by_role("heading", level=1)).to_have_text(name)
    expect(tab.column("Positions", 3)).to_have_text(["3", "4611686018427387905"])
    expect(tab.figure("Lag")).to_have_text("7")


def test_a_lost_broker_and_its_replicas_are_shown_until_it_returns(tab: Tab, tmp_path: Path) -> None:
    tab.tolerate("502", "504")
    pipeline = shop() | {"topics": {"orders": {"partitions": 3, "replicas": 3}}}
    with Cluster(tmp_path, 3) as cluster, Logchute(tmp_path, pipeline, brokers=cluster.seeds) as logchute:
        fill(cluster.seeds, "frail", 3, [{"value": "x", "partition": i} for i in range(3)])
        tab.open(logchute, "/cluster")
        expect(tab.column("Brokers", 2)).to_have_text(["up", "up", "up"])

        cluster.kill(3)
        expect(tab.column("Brokers", 2)).to_have_text(["up", "up", "down"])
        expect(tab.card("Partitions in trouble").get_by_role("row", name="orders/0")).to_contain_text("3 out of sync")
        tab.follow("Pipelines")
        tab.says("1 broker down")
        expect(tab.node("topic orders")).to_contain_text("3 under-replicated")

        tab.open(logchute, "/topics/frail")
        tab.says("The records of offline partitions are left out")
        expect(tab.column("Records", 5)).to_have_text(["x", "x"])

        cluster.start(3)
        tab.open(logchute, "/cluster")
        tab.says("Every partition has a leader, and all its replicas in sync.")
