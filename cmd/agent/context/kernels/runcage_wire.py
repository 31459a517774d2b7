"""A kernel's side of the named pipes to its relay. libcontainer-c/protocol/cell.h describes the messages."""
from __future__ import annotations

import _thread
import fcntl
import math
import os
from typing import Iterable, NamedTuple

DIRECTORY = os.path.dirname(__file__)

MARK = b"\xff"
QUOTE = MARK + b'"'
CLOSE = MARK + b"\n"
ARMED = MARK + b"A"
END = MARK + b"E"

_sending = _thread.RLock()  # type: ignore[attr-defined]


class Cell(NamedTuple):
    number: int
    code: str
    variables: dict[str, str]


class Interrupts:
    """Turns SIGINT into KeyboardInterrupt while a cell runs, but never in the middle of a message."""

    is_armed = False
    is_deferred = False
    is_due = False

    def handle(self, *_: object) -> None:
        if self.is_deferred:
            self.is_due = True
        elif self.is_armed:
            raise KeyboardInterrupt


interrupts = Interrupts()
_main_thread = _thread.get_ident()


def receive() -> Cell:
    text = bytearray()
    with open(f"{DIRECTORY}/cells", "rb", buffering=0) as cells:
        while not text.endswith(b"\0\0"):
            piece = cells.read(1 << 16)
            if not piece:
                os._exit(1)
            text += piece
    first, *variables = text[:-2].decode(errors="surrogateescape").split("\0")
    number, _, code = first.partition(" ")
    return Cell(int(number), code, {name: value for name, _, value in (v.partition("=") for v in variables)})


def send(message: bytes) -> None:
    with _sending:
        interrupts.is_deferred = _thread.get_ident() == _main_thread
        try:
            with open(f"{DIRECTORY}/events", "wb") as events:
                # Processes that a cell has forked may display at the same time. Closing the pipe unlocks it.
                fcntl.lockf(events, fcntl.LOCK_EX)
                events.write(message)
        finally:
            interrupts.is_deferred = False
    if interrupts.is_due:
        interrupts.is_due = False
        interrupts.handle()


def send_fields(fields: Iterable[tuple[str, bytes]]) -> None:
    send(b"".join(MARK + code.encode() + content for code, content in fields) + CLOSE)


def encode_text(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def encode_binary(content: bytes) -> bytes:
    return content.replace(MARK, MARK + b"-")


def encode_json(value: object) -> bytes:
    """JSON whose strings have no escapes. Raises TypeError for what JSON has no form of."""
    if isinstance(value, str):
        return QUOTE + encode_text(value) + QUOTE
    if isinstance(value, bool):
        return b"true" if value else b"false"
    if isinstance(value, int):
        return b"%d" % value
    if isinstance(value, float) and math.isfinite(value):
        return float.__repr__(value).encode()
    if value is None or isinstance(value, float):
        return b"null"
    if isinstance(value, (list, tuple)):
        return b"[" + b",".join(map(encode_json, value)) + b"]"
    if isinstance(value, dict):
        return b"{" + b",".join(encode_json(str(k)) + b":" + encode_json(v) for k, v in value.items()) + b"}"
    raise TypeError(f"JSON has no form of {type(value).__name__}")
