"""Records, and places in the log."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(slots=True)
class Record:
    """One entry of the log. A value of None is a tombstone."""

    value: bytes | None
    key: bytes | None = None
    headers: Sequence[tuple[str, bytes | None]] = ()
    # Milliseconds since 1970. From a source, None means now.
    timestamp_ms: int | None = None
    # Set in the records that a sink is given.
    offset: int = 0


@dataclass(frozen=True, slots=True)
class Rejection:
    """Names a record, by its index in a batch, that goes to the connector's dead-letter topic."""

    index: int
    reason: str


@dataclass(frozen=True, slots=True, order=True)
class Partition:
    topic: str
    index: int

    def __str__(self) -> str:
        return f"{self.topic}/{self.index}"


@dataclass(frozen=True, slots=True)
class Position:
    """A place between two records, with enough beside the offset to notice that the log has been replaced."""

    topic_id: str
    # That of the next record to read.
    offset: int
    # The leader epoch of the record before it, or -1.
    epoch: int = -1
