"""confluent-kafka against the real binary. A client sets only what its test is about."""

from collections.abc import Iterator
from contextlib import closing

import pytest
from confluent_kafka import (
    OFFSET_INVALID,
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaException,
    Message,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (
    AclOperation,
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
    OffsetSpec,
)
from nodes import PATIENCE, Cluster, eventually

Settings = dict[str, str]


@pytest.fixture(scope="module")
def broker(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Settings]:
    with Cluster(tmp_path_factory.mktemp("broker"), 1) as cluster:
        yield {"bootstrap.servers": cluster.seeds}


def result(futures: dict):
    (future,) = futures.values()
    return future.result(PATIENCE)


def send(producer: Producer, topic: str, *values: bytes, **fields: object) -> None:
    errors = []
    for value in values:
        producer.produce(topic, value, on_delivery=lambda error, _: errors.append(error), **fields)
    producer.flush(PATIENCE)
    assert errors == [None] * len(values)


def member(settings: Settings, group: str, topic: str) -> closing[Consumer]:
    consumer = Consumer({**settings, "group.id": group, "auto.offset.reset": "earliest"})
    consumer.subscribe([topic])
    return closing(consumer)


def receive(consumer: Consumer, count: int) -> list[Message]:
    messages = consumer.consume(count, PATIENCE)
    assert [message.error() for message in messages] == [None] * count
    return messages


def values(consumer: Consumer, count: int) -> list[bytes]:
    return [message.value() for message in receive(consumer, count)]


def test_a_record_comes_back_whole(broker: Settings) -> None:
    send(Producer(broker), "whole", b"value", key=b"key", headers=[("h", b"1"), ("h", None)], timestamp=1234)
    with member(broker, "whole", "whole") as consumer:
        (got,) = receive(consumer, 1)
    assert (got.key(), got.value(), got.timestamp()[1]) == (b"key", b"value", 1234)
    assert got.headers() == [("h", b"1"), ("h", None)]


def test_a_group_resumes_from_its_commits_and_from_a_reset(broker: Settings) -> None:
    send(Producer(broker), "resumed", b"a", b"b", b"c")
    with member(broker, "resumer", "resumed") as consumer:
        assert values(consumer, 2) == [b"a", b"b"]
    with member(broker, "resumer", "resumed") as consumer:
        assert values(consumer, 1) == [b"c"]

    admin = AdminClient(broker)
    assert "resumer" in [group.group_id for group in admin.list_consumer_groups().result(PATIENCE).valid]
    reset = ConsumerGroupTopicPartitions("resumer", [TopicPartition("resumed", 0, 1)])
    result(admin.alter_consumer_group_offsets([reset]))
    with member(broker, "resumer", "resumed") as consumer:
        assert values(consumer, 2) == [b"b", b"c"]
    result(admin.delete_consumer_groups(["resumer"]))


def test_two_members_share_a_topic(broker: Settings) -> None:
    admin = AdminClient(broker)
    result(admin.create_topics([NewTopic("shared", 4)]))
    with member(broker, "sharers", "shared") as one, member(broker, "sharers", "shared") as other:

        def balanced() -> bool:
            assert one.poll(0) is None and other.poll(0) is None
            return len(one.assignment()) == len(other.assignment()) == 2

        eventually("each member has two partitions", balanced)
        members = result(admin.describe_consumer_groups(["sharers"])).members
        assert sorted(p.partition for m in members for p in m.assignment.topic_partitions) == [0, 1, 2, 3]


def test_a_topic_is_administered(broker: Settings) -> None:
    admin = AdminClient(broker)
    result(admin.create_topics([NewTopic("managed", 1)]))
    result(admin.create_partitions([NewPartitions("managed", 2)]))
    described = result(admin.describe_topics(TopicCollection(["managed"]), include_authorized_operations=True))
    assert [partition.leader.id for partition in described.partitions] == [1, 1]
    assert AclOperation.WRITE in described.authorized_operations

    edit = ConfigEntry("retention.ms", "60000", incremental_operation=AlterConfigOpType.SET)
    result(admin.incremental_alter_configs([ConfigResource("topic", "managed", incremental_configs=[edit])]))
    assert result(admin.describe_configs([ConfigResource("topic", "managed")]))["retention.ms"].value == "60000"

    send(Producer(broker), "managed", b"a", b"b", partition=0)
    result(admin.delete_records([TopicPartition("managed", 0, 1)]))
    assert result(admin.list_offsets({TopicPartition("managed", 0): OffsetSpec.earliest()})).offset == 1

    result(admin.delete_topics(["managed"]))
    assert "managed" not in admin.list_topics(timeout=PATIENCE).topics


def test_a_transaction_moves_records_and_offsets_together(broker: Settings) -> None:
    send(Producer(broker), "input", b"in")
    producer = Producer({**broker, "transactional.id": "mover"})
    producer.init_transactions(PATIENCE)
    with member({**broker, "enable.auto.commit": "false"}, "movers", "input") as consumer:
        assert values(consumer, 1) == [b"in"]
        for value, offset, end in (
            (b"aborted", 99, producer.abort_transaction),
            (b"committed", 1, producer.commit_transaction),
        ):
            assert consumer.committed([TopicPartition("input", 0)], PATIENCE)[0].offset == OFFSET_INVALID
            producer.begin_transaction()
            send(producer, "output", value)
            position = [TopicPartition("input", 0, offset)]
            producer.send_offsets_to_transaction(position, consumer.consumer_group_metadata(), PATIENCE)
            end(PATIENCE)
        assert consumer.committed([TopicPartition("input", 0)], PATIENCE)[0].offset == 1
    with member(broker, "checkers", "output") as consumer:
        assert values(consumer, 1) == [b"committed"]


def test_a_successor_fences_a_producer(broker: Settings) -> None:
    zombie, successor = (Producer({**broker, "transactional.id": "contested"}) for _ in range(2))
    zombie.init_transactions(PATIENCE)
    zombie.begin_transaction()
    send(zombie, "contested", b"stale")
    successor.init_transactions(PATIENCE)
    with pytest.raises(KafkaException, match="code=_FENCED"):
        zombie.commit_transaction(PATIENCE)
