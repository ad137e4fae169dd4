"""A source whose splits each use one corner of the protocol."""

from collections.abc import Iterator

import logchute
from logchute import Option, Record, SourceBatch


class Oddities(logchute.Source):
    spec = logchute.Spec(
        "oddities",
        "Does what its splits are named for.",
        [
            Option("splits", "What to do.", list=True, required=True),
            Option("limits", "Are logged.", "object", options=[Option("every", "A time.", "duration", default="90s")]),
            Option("verbose", "Is logged.", "bool", default=True),
        ],
    )

    def __init__(self, config: logchute.Config) -> None:
        super().__init__(config)
        if blank := [index for index, name in enumerate(config["splits"]) if name.isspace()]:
            raise ExceptionGroup("", [logchute.OptionError(("splits", index), "it is blank") for index in blank])

    def splits(self) -> list[logchute.Split]:
        return [logchute.Split(name) for name in self.config["splits"]]

    def read(self, task: logchute.SourceTask) -> Iterator[SourceBatch]:
        match task.split.id:
            case "records" if task.position is None:
                print("printed")
                task.log.warning("%s %s", self.config["limits"]["every"].total_seconds(), self.config["verbose"])
                full = Record(b"1", key=b"", headers=[("a", None), ("b", b"c")], timestamp_ms=1_700_000_000_123)
                yield SourceBatch([full, Record(b"2"), Record(b"3")], b"end", [logchute.Rejection(1, "it is even")])
            case "too large":
                raise logchute.RecordTooLargeError("item 7", 5 << 20)
            case "permanent":
                raise logchute.PermanentError("the account is closed")
            case "bug":
                raise KeyError("name")

    def ack(self, task: logchute.SourceTask, position: bytes) -> None:
        task.log.warning("acknowledged %s", position.decode())


if __name__ == "__main__":
    logchute.serve(Oddities)
