"""The exceptions that mean something to Logchute. Any other is a failure that it tries again after."""

from collections.abc import Sequence


class PermanentError(Exception):
    """Trying again cannot cure this. It stops the sink, or the source's split, that raised it."""


class ConflictError(Exception):
    """A commit lost to another writer. Nothing is wrong: Logchute opens a new one."""

    def __init__(self, message: str = "another writer got there first") -> None:
        super().__init__(message)


class OptionError(ValueError):
    """Blames a key of the pipeline file, so that the report can give its line and column.

    The path is an option's name, or the keys and list indexes that lead to a value: ("tables", 0).
    An ExceptionGroup reports several at once.
    """

    def __init__(self, path: str | Sequence[str | int], message: str) -> None:
        super().__init__(message)
        self.path = [path] if isinstance(path, str) else [str(step) for step in path]


class RecordTooLargeError(Exception):
    """A record is more than the topic takes. Logchute stops the split before it, and says how to go on."""

    def __init__(self, where: str, size: int) -> None:
        super().__init__(f"{where} is a record of {size} bytes")
        self.where = where
        self.size = size
