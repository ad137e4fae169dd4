"""Runs a Kafka Streams word count with exactly_once_v2 on three brokers, and kills each in turn."""

import random
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import jars
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from nodes import PATIENCE, Cluster, eventually

PARTITIONS = 3
WORDS = [f"word{n}" for n in range(100)]
WORDS_PER_LINE = 5
WORDS_PER_PHASE = 20_000
MOST_IN_FLIGHT = 10_000  # words


class Ledger:
    """Writes lines, and checks that each word's committed counts run 1, 2, 3 and so on."""

    def __init__(self, seeds: str) -> None:
        self.sent: Counter[str] = Counter()
        self.counted: Counter[str] = Counter()
        # The clients would report each kill.
        settings = {"bootstrap.servers": seeds, "log_level": "0"}
        admin = AdminClient(dict(settings))
        for created in admin.create_topics([NewTopic(name, PARTITIONS) for name in ("lines", "counts")]).values():
            created.result(PATIENCE)
        self._producer = Producer({**settings, "enable.idempotence": True})
        self._consumer = Consumer({**settings, "group.id": "ledger", "isolation.level": "read_committed"})
        self._consumer.assign([TopicPartition("counts", partition, 0) for partition in range(PARTITIONS)])

    def advance(self) -> None:
        """Keeps the input ahead until a phase's worth has been counted, so that a kill meets work in progress."""
        goal = self.sent.total() + WORDS_PER_PHASE

        def step() -> bool:
            self._read()
            while self.sent.total() - self.counted.total() < MOST_IN_FLIGHT:
                words = random.choices(WORDS, k=WORDS_PER_LINE)
                self._producer.produce("lines", " ".join(words), partition=random.randrange(PARTITIONS))
                self.sent.update(words)
            self._producer.poll(0)
            return self.counted.total() >= goal

        eventually(f"{goal} words are counted", step)

    def finish(self) -> None:
        assert self._producer.flush(PATIENCE) == 0
        eventually("every word is counted", lambda: self._read() >= self.sent.total())
        assert self.counted == self.sent, f"too many: {self.counted - self.sent}; too few: {self.sent - self.counted}"
        self._consumer.close()

    def _read(self) -> int:
        for message in self._consumer.consume(MOST_IN_FLIGHT, 0):
            assert message.error() is None, message.error()
            word, count = (message.key() or b"").decode(), int(message.value() or b"")
            assert count == self.counted[word] + 1, f"{word} went from {self.counted[word]} to {count}"
            self.counted[word] = count
        return self.counted.total()


def main() -> None:
    classpath = f"{jars.fetch('streams')}/*"
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), 3) as cluster:
        ledger = Ledger(cluster.seeds)
        java = ["java", *jars.JVM_FLAGS, f"-Djava.io.tmpdir={folder}", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"]
        program = Path(__file__).with_name("WordCount.java")
        with subprocess.Popen([*java, "-cp", classpath, program, cluster.seeds, f"{folder}/state"]) as streams:
            try:
                for node in 1, 2, 3:
                    ledger.advance()
                    cluster.kill(node)
                    print(f"killed broker {node} with {ledger.counted.total()} of {ledger.sent.total()} words counted")
                    ledger.advance()
                    cluster.start(node)
                ledger.finish()
            finally:
                streams.kill()
    print(f"all {ledger.sent.total()} words were counted exactly once")


if __name__ == "__main__":
    main()
