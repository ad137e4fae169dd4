"""Seeded random nested records, each with the row that it must become."""

import random
from datetime import UTC, datetime, timedelta, timezone
from typing import Any

from readers import Row, without_nulls

# A shape is a scalar's type, a list of one shape, or a dict of shapes.
Shape = str | list["Shape"] | dict[str, "Shape"]

SCALARS = ["boolean", "int64", "double", "string", "timestamp"]
CHARACTERS = 'az AZ09"\\/\n\t\x00\x7fé\u4e16\uffff😀'


class Generator:
    def __init__(self, seed: int, *, structs_gain_structs: bool) -> None:
        self._structs_gain_structs = structs_gain_structs
        self.shape: dict[str, Shape] = {}
        self._random = random.Random(seed)
        self._names = 0
        self._ids = 0
        self._rescued: dict[str, object] = {}

    def grow(self) -> None:
        """Adds fields at the top, and inside the structs that exist."""
        self._grow(self.shape, 0)

    def batch(self, count: int) -> tuple[list[Row], list[Row]]:
        """Returns records and their rows. The first has every field, which settles the types."""
        records, rows = [], []
        for index in range(count):
            self._rescued = {}
            self._ids += 1
            record, row = self._struct(self.shape, "", full=index == 0)
            records.append({"id": self._ids, **record})
            rows.append(
                {"id": self._ids, **without_nulls(row)} | ({"_rescued": self._rescued} if self._rescued else {})
            )
        return records, rows

    def columns(self) -> list[str]:
        """Returns the path of every field that is not inside a list."""

        def walk(shape: Shape, prefix: str) -> list[str]:
            members = shape.items() if isinstance(shape, dict) else []
            return [path for name, inner in members for path in (prefix + name, *walk(inner, f"{prefix}{name}."))]

        return walk(self.shape, "")

    def _grow(self, shape: Shape, depth: int) -> None:
        if isinstance(shape, list):
            self._grow(shape[0], depth + 1)
        elif isinstance(shape, dict):
            for member in shape.values():
                self._grow(member, depth + 1)
            for _ in range(1 if depth else 4):
                self._names += 1
                name = f"f{self._names}"
                shape[name] = self._new_shape(depth + 1)
                if depth and isinstance(shape[name], dict) and not self._structs_gain_structs:
                    shape[name] = [shape[name]]

    def _new_shape(self, depth: int) -> Shape:
        roll = self._random.random() * depth
        if depth > 4 or roll > 0.6:
            return self._random.choice(SCALARS)
        if roll < 0.25:
            return [self._new_shape(depth + 1)]
        return {"a": self._new_shape(depth + 1), "b": self._new_shape(depth + 1)}

    def _struct(self, shape: dict[str, Shape], prefix: str, *, full: bool) -> tuple[Row, Row]:
        names = [name for name in shape if full or self._random.random() < 0.85]
        if self._random.random() < 0.2:
            self._random.shuffle(names)
        pairs = {name: self._value(shape[name], prefix + name, full=full) for name in names}
        return {name: pair[0] for name, pair in pairs.items()}, {name: pair[1] for name, pair in pairs.items()}

    def _value(self, shape: Shape, path: str, *, full: bool) -> tuple[Any, Any]:
        """Returns a value as the record has it, and as its column must."""
        roll = 1 if full else self._random.random()
        if roll < 0.1:
            return None, None
        if roll < 0.12:
            strays: list[object] = [2**64 - 1, {"x": [None]} if isinstance(shape, list) else [1, "x"]]
            self._rescued[path] = self._random.choice(strays)
            return self._rescued[path], None
        if isinstance(shape, dict):
            return self._struct(shape, path + ".", full=full)
        if isinstance(shape, list):
            length = 1 if full else self._random.randrange(4)
            pairs = [self._value(shape[0], f"{path}[{i}]", full=full) for i in range(length)]
            return [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        value = self._scalar(shape)
        return value.isoformat() if isinstance(value, datetime) else value, value

    def _scalar(self, kind: str) -> object:
        """Values drift with the id, so that files have different bounds and readers skip some."""
        pick, near = self._random.choice, self._ids + self._random.randrange(-50, 50)
        match kind:
            case "boolean":
                return near % 500 < 300
            case "int64":
                return pick([near, -near, near * 2**45 + 1])
            case "double":
                return pick([near / 8, near * self._random.random(), 0.0, -0.0, -1e300 / self._ids])
            case "string":
                text = "".join(self._random.choices(CHARACTERS, k=pick([0, 1, 3, 90])))
                return pick([text, f"{near:05}{text}", "common"])
            case _:
                instant = datetime(1969, 12, 1, tzinfo=UTC) + timedelta(hours=near, microseconds=near)
                return instant.astimezone(timezone(timedelta(minutes=pick([0, 330, -480]))))
