"""Protobuf by hand, for bytes that no protobuf library would write."""

import struct

VARINT, FIXED64, BYTES, GROUP, GROUP_END, FIXED32 = range(6)


def varint(value, padding=0):
    """`padding` adds bytes that do not change the value."""
    value &= 2**64 - 1
    length = min(max(1, -(-value.bit_length() // 7)) + padding, 10)
    return bytes(value >> 7 * i & 0x7F | (0x80 if i < length - 1 else 0) for i in range(length))


def tag(number, wire_type):
    return varint(number << 3 | wire_type)


def header(number, length):
    return tag(number, BYTES) + varint(length)


def field(number, value):
    """An int, a float, or bytes."""
    if isinstance(value, int):
        return tag(number, VARINT) + varint(value)
    if isinstance(value, float):
        return tag(number, FIXED32) + struct.pack("<f", value)
    return header(number, len(value)) + value


def model(graph):
    """A model at opset 17 around the bytes of a graph."""
    return field(1, 8) + field(7, graph) + field(8, field(2, 17))


def walk(message):
    """The message and every message under it."""
    yield message
    for descriptor, value in message.ListFields():
        if descriptor.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from walk(part)
