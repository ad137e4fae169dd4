"""Offers a starting broker one record. It speaks the protocol itself: a client's back-off would outlast the start."""

import socket
import struct
import time

PRODUCE, METADATA = 0, 3


def crc32c(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


def batch_of_one() -> bytes:
    now = int(time.time() * 1000)
    # Its length, attributes, two deltas, no key, a value of one byte and no headers, as zigzag varints.
    record = bytes([14, 0, 0, 0, 1, 2, ord("x"), 0])
    checked = struct.pack(">hiqqqhii", 0, 0, now, now, -1, -1, -1, 1) + record
    return struct.pack(">qiibI", 0, 9 + len(checked), -1, 2, crc32c(checked)) + checked


def call(connection: socket.socket, key: int, version: int, body: bytes) -> bytes:
    request = struct.pack(">hhih", key, version, 0, -1) + body
    connection.sendall(struct.pack(">i", len(request)) + request)
    with connection.makefile("rb") as stream:
        size, _ = struct.unpack(">ii", stream.read(8))
        return stream.read(size - 4)


def offer(port: int, topic: str) -> int | None:
    """Returns the offset that the record got in partition 0, if it was accepted. A missing topic is created."""
    one_topic = struct.pack(">ih", 1, len(topic)) + topic.encode()
    try:
        with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
            call(connection, METADATA, 4, one_topic + b"\x01")
            batch = batch_of_one()
            body = struct.pack(">hhi", -1, -1, 60_000) + one_topic + struct.pack(">iii", 1, 0, len(batch)) + batch
            _, _, error, offset = struct.unpack_from(">iihq", call(connection, PRODUCE, 3, body), len(one_topic))
    except (ConnectionError, struct.error):
        return None
    return None if error else int(offset)
