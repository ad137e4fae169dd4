"""A connector's own keys in the pipeline file."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Literal

# What a connector promises of each record, whatever crashes.
Delivery = Literal["exactly-once", "at-least-once", "at-most-once"]


@dataclass(frozen=True)
class Option:
    """Describes one key.

    In a Config a duration is a timedelta, a size is a number of bytes, a field is text such as "a.b", a map is a
    dict of text, and an object is a dict of its own options.
    """

    name: str
    doc: str
    type: Literal["string", "bool", "int", "duration", "size", "field", "map", "object"] = "string"
    _: KW_ONLY
    # Makes the value a list. A single value stands for a list of one.
    list: bool = False
    required: bool = False
    # The value of an absent key, as it would be typed: "30s", 100, True.
    default: str | int | None = None
    # The only values that a string may have.
    choices: Sequence[str] = ()
    # Keeps the value out of every message.
    secret: bool = False
    # The keys of an object.
    options: Sequence["Option"] = ()


@dataclass(frozen=True)
class Spec:
    """Parsing, validation and `logchute connectors NAME` all follow from this."""

    name: str
    summary: str
    options: Sequence[Option] = ()


@dataclass(frozen=True)
class Config:
    """A connector's options, checked against its spec, with variables expanded and defaults filled in."""

    # The pipeline file's folder. `config.dir / path` makes a path from that file absolute.
    dir: Path
    values: Mapping[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    def get(self, name: str, fallback: Any = None) -> Any:
        """Returns an option that may be absent, being neither required nor given a default."""
        return self.values.get(name, fallback)
