"""Conversions between the SDK's types and the protocol's messages."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from itertools import repeat
from pathlib import Path
from typing import Any

from logchute._errors import ConflictError, OptionError, PermanentError, RecordTooLargeError
from logchute._proto import plugin_pb2 as pb
from logchute._record import Partition, Position, Record, Rejection
from logchute._spec import Config, Option, Spec

NULL_SIZE = -1
NO_TIMESTAMP = -(1 << 63)


def text(message: str) -> str:
    """Makes a message fit a protobuf string, which a lone surrogate does not."""
    return message.encode(errors="replace").decode()


def encode_spec(spec: Spec) -> pb.Spec:
    return pb.Spec(name=spec.name, summary=spec.summary, options=map(_encode_option, spec.options))


def _encode_option(option: Option) -> pb.Option:
    default = option.default
    return pb.Option(
        name=option.name,
        doc=option.doc,
        type=option.type,
        list=option.list,
        required=option.required,
        default=default if isinstance(default, str | None) else json.dumps(default),
        choices=option.choices,
        secret=option.secret,
        options=map(_encode_option, option.options),
    )


def decode_config(spec: Spec, request: pb.ConfigureRequest) -> Config:
    return Config(Path(os.fsdecode(request.dir)), _decode_values(spec.options, json.loads(request.values)))


def _decode_values(options: Sequence[Option], values: dict[str, Any]) -> dict[str, Any]:
    def decode(option: Option, value: Any) -> Any:
        if isinstance(value, list):
            return [decode(option, item) for item in value]
        if option.type == "duration":
            return timedelta(microseconds=value / 1000)
        return _decode_values(option.options, value) if option.type == "object" else value

    return {option.name: decode(option, values[option.name]) for option in options if option.name in values}


def encode_errors(error: BaseException) -> list[pb.Error]:
    if isinstance(error, BaseExceptionGroup):
        return [encoded for inner in error.exceptions for encoded in encode_errors(inner)]
    encoded = pb.Error(
        message=text(str(error) if is_ours(error) else f"{type(error).__name__}: {error}"),
        permanent=isinstance(error, PermanentError),
        conflict=isinstance(error, ConflictError),
        option=error.path if isinstance(error, OptionError) else (),
    )
    if isinstance(error, RecordTooLargeError):
        encoded.record_too_large.where, encoded.record_too_large.bytes = text(error.where), error.size
    return [encoded]


def is_ours(error: BaseException) -> bool:
    return isinstance(error, PermanentError | ConflictError | OptionError | RecordTooLargeError)


def encode_rejections(rejections: Iterable[Rejection]) -> list[pb.Rejection]:
    return [pb.Rejection(index=rejection.index, reason=text(rejection.reason)) for rejection in rejections]


def decode_partition(partition: pb.Partition) -> Partition:
    return Partition(partition.topic, partition.index)


def decode_position(position: pb.Position) -> Position:
    return Position(position.topic_id, position.offset, position.epoch)


def decode_positions(items: Iterable[pb.PartitionPosition]) -> dict[Partition, Position]:
    return {decode_partition(item.partition): decode_position(item.position) for item in items}


def encode_positions(positions: Mapping[Partition, Position]) -> list[pb.PartitionPosition]:
    return [
        pb.PartitionPosition(
            partition=pb.Partition(topic=partition.topic, index=partition.index),
            position=pb.Position(topic_id=at.topic_id, offset=at.offset, epoch=at.epoch),
        )
        for partition, at in positions.items()
    ]


def pack(records: Sequence[Record]) -> pb.Records:
    data = bytearray()

    def add(field: bytes | None) -> int:
        if field is None:
            return NULL_SIZE
        if isinstance(field, str):
            raise PermanentError("a record's key, value and header values must be bytes; call .encode() on text")
        data.extend(field)
        return len(field)

    keys, values, headers = [], [], []
    for record in records:
        keys.append(add(record.key))
        values.append(add(record.value))
        for name, value in record.headers:
            headers += [add(name.encode(errors="surrogateescape")), add(value)]
    return pb.Records(
        key_sizes=keys,
        value_sizes=values,
        timestamps=[NO_TIMESTAMP if record.timestamp_ms is None else record.timestamp_ms for record in records],
        header_counts=[len(record.headers) for record in records] if headers else (),
        header_sizes=headers,
        data=bytes(data),
    )


def unpack(packed: pb.Records) -> list[Record]:
    data, at, header_sizes = packed.data, 0, iter(packed.header_sizes)

    def take(size: int) -> bytes | None:
        nonlocal at
        if size == NULL_SIZE:
            return None
        at += size
        return data[at - size : at]

    def header() -> tuple[str, bytes | None]:
        return (take(next(header_sizes)) or b"").decode(errors="surrogateescape"), take(next(header_sizes))

    records = []
    offsets, counts = packed.offsets or repeat(0), packed.header_counts or repeat(0)
    columns = zip(packed.key_sizes, packed.value_sizes, packed.timestamps, offsets, counts, strict=False)
    for key_size, value_size, timestamp, offset, count in columns:
        key, value = take(key_size), take(value_size)
        headers = [header() for _ in range(count)] if count else ()
        records.append(Record(value, key, headers, None if timestamp == NO_TIMESTAMP else timestamp, offset))
    return records
