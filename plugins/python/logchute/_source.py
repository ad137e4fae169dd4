"""What a source is written against."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from logchute._record import Record, Rejection
from logchute._spec import Config, Delivery, Spec


@dataclass(frozen=True)
class Split:
    """A part of a source that has a position of its own: a file, a table, a feed."""

    # Names the split for good. Its position is stored under this.
    id: str
    # Any text that changes when there may be more. A split that has ended is read again only once it does.
    version: str = ""
    # Its reader waits for more instead of ending. Endless splits are read at once, the others one after another.
    endless: bool = False
    # How much it holds, in any unit that all splits share. It serves only to show progress.
    size: int = 0


@dataclass(frozen=True, eq=False)
class SourceTask:
    """Says what to read. The same object is passed to read, ack and close."""

    split: Split
    # That of the last durable batch, or None for a new split.
    position: bytes | None = None
    # The run ends with what the source holds now, so an endless split must end too.
    once: bool = False
    # The most that the topic takes in one record, counting key, value and headers.
    max_record_bytes: int = 1 << 20
    # Set when Logchute wants read to return. Pause with `task.cancelled.wait(seconds)`, never with time.sleep.
    cancelled: threading.Event = field(default_factory=threading.Event)
    log: logging.Logger = field(default_factory=lambda: logging.getLogger("logchute"))


@dataclass(frozen=True)
class SourceBatch:
    """A run of records from one split. It may have none, to store a position alone."""

    records: Sequence[Record]
    # Where to resume after these records. Its form is the source's own, and outlives the source's releases.
    position: bytes
    # Those of the records that could not be parsed, and go to the dead-letter topic instead.
    rejected: Sequence[Rejection] = ()
    # How much of the split's size lies before the position.
    progress: int = 0


class Source(ABC):
    """A configured source.

    Each task has a thread of its own for read and close. splits and ack are called on other threads.
    """

    spec: ClassVar[Spec]
    # The source is tied to its host: every worker reads all the splits that it sees, with positions of its own.
    local: ClassVar[bool] = False
    # The most that it can promise. For exactly-once, a reader opened at a position gives just the records after it.
    delivery: ClassVar[Delivery] = "exactly-once"

    def __init__(self, config: Config) -> None:
        """Checks the options, raising OptionError, and does no I/O: validation calls it too."""
        self.config = config

    @abstractmethod
    def splits(self) -> Sequence[Split]:
        """Lists what there is to read. It is called again several times a second."""

    @abstractmethod
    def read(self, task: SourceTask) -> Iterator[SourceBatch]:
        """Yields a split's batches from task.position on. It is asked for one only when Logchute has room.

        That the generator is resumed does not mean that the last batch is safe. Only ack means that.
        """

    def ack(self, task: SourceTask, position: bytes) -> None:  # noqa: B027
        """Is told that a position and all before it are durable, so that the upstream may let go of them.

        One call can cover several batches. Calls come in order, while read runs and also after it has ended.
        """

    def close(self, task: SourceTask) -> None:  # noqa: B027
        """Is called once read has ended and no ack is to come."""
