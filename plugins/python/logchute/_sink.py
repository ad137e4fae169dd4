"""What a sink is written against."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from logchute._record import Partition, Position, Record, Rejection
from logchute._spec import Config, Delivery, Spec


@dataclass(frozen=True, eq=False)
class SinkTask:
    """Says what a writer is to write."""

    # Whose offsets these are.
    cluster_id: str
    group: str
    # The writer's own, in order. There is at least one.
    partitions: Sequence[Partition]
    # The pipeline's `start` as it resolves now, and the start of the log, for every partition of the sink's topics.
    # The first exactly-once writer of a destination records all of start. A later partition begins at earliest.
    start: Mapping[Partition, Position]
    earliest: Mapping[Partition, Position]
    # How many bytes the writer may hold, and a folder for what does not fit.
    memory: int
    spill_dir: Path
    # Set when Logchute has given up on a call, which should then raise, and before close.
    cancelled: threading.Event = field(default_factory=threading.Event)
    log: logging.Logger = field(default_factory=lambda: logging.getLogger("logchute"))


@dataclass(frozen=True)
class SinkBatch:
    """A stretch of one partition. It starts where the one before it ended, or where the writer resumed."""

    partition: Partition
    start: Position
    end: Position
    # There may be fewer than the offsets span, or none: compaction and transactions leave holes.
    records: Sequence[Record]
    # How many records of the stretch were taken out by transforms.
    filtered: int = 0
    dead: int = 0
    # Why the log cannot go on from start, when the user chose to go on at end. Such a batch has no records.
    gap: str = ""


@dataclass
class WriteResult:
    # The records that the sink can never take.
    rejected: Sequence[Rejection] = ()
    # About how many bytes a commit would now write. Logchute commits when this reaches flush.size.
    pending: int = 0


@dataclass
class CommitResult:
    """Counts what a commit made durable, for the summary of a run."""

    landed: int = 0
    # Landed records with a value that was set aside because it did not fit.
    rescued: int = 0
    tombstones: int = 0
    # Landed records whose period was already marked complete.
    late: int = 0
    files: int = 0


class Writer(ABC):
    """Writes a set of partitions. It is opened and used on one thread, and after an error only closed."""

    @abstractmethod
    def write(self, batch: SinkBatch) -> WriteResult:
        """Takes a batch, and may buffer it."""

    @abstractmethod
    def commit(self) -> CommitResult:
        """Makes every batch written so far durable before it returns."""

    def close(self) -> None:  # noqa: B027
        """Drops what was not committed."""


class ExactlyOnceWriter(Writer):
    """Stores each partition's position atomically with its records.

    Its commit raises ConflictError once another writer has been opened for one of its partitions. Any other
    writer resumes from its consumer group's offsets, and may see a record twice after a crash.
    """

    @abstractmethod
    def resume(self) -> Mapping[Partition, Position]:
        """Returns, for each of the task's partitions, the position that was stored when the writer was opened."""


class Rewinder(ExactlyOnceWriter):
    """An exactly-once writer that can take records back, without which `logchute replay` refuses its sink."""

    @abstractmethod
    def rewind(self, to: Mapping[Partition, Position]) -> None:
        """Removes what has landed from these positions on, and stores them, in one step that is fenced as a commit."""


class Sink(ABC):
    """A configured sink. open may be called on several threads at once."""

    spec: ClassVar[Spec]
    # The most that it can promise. For exactly-once, every writer is an ExactlyOnceWriter.
    delivery: ClassVar[Delivery] = "at-least-once"

    def __init__(self, config: Config) -> None:
        """Checks the options, raising OptionError, and does no I/O: validation calls it too."""
        self.config = config

    @abstractmethod
    def open(self, task: SinkTask) -> Writer:
        """Returns a writer. When its partitions change, Logchute commits, closes it and opens another."""

    def location(self) -> str:
        """May return a path or URL that holds no secret, to tell people where the sink writes."""
        return ""
