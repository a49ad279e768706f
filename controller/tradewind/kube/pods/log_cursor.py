"""Turns the kubelet's timestamped log into plain output, and resumes it without repeating a byte."""

import re
from datetime import UTC, datetime, timedelta

from tradewind.engine.runner import LogWriter

# A line over 16 KiB is stored in pieces, but stamped only once. Each block is read with the byte before it.
_STAMP = re.compile(rb"\n(\d{4}-\d\d-\d\dT[0-9:.]+(?:Z|[+-]\d\d:\d\d)) ")
_LONGEST_HELD_LINE = 64 * 1024
_DISORDER = timedelta(milliseconds=100)  # stdout and stderr are stamped apart, so stamps can step back a little


class LogCursor:
    """Passes on what is new in each of a series of overlapping streams.

    Stamps can repeat, so the position is a stamp and the bytes read since the first line that had it.
    """

    def __init__(self, writer: LogWriter, saved: str | None) -> None:
        self._writer = writer
        stamp, _, offset = (saved or " 0").partition(" ")
        self._stamp, self._offset = stamp.encode(), int(offset)
        self.restart()

    def restart(self) -> str | None:
        """Expect a new stream, and give the `sinceTime` to ask for."""
        self._held = b""
        self._mid_line = False
        self._seeking = bool(self._stamp)
        self._repeated = 0
        if not self._stamp:
            return None
        return (_time(self._stamp) - _DISORDER).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def feed(self, chunk: bytes) -> None:
        data = self._held + chunk
        end = data.rfind(b"\n") + 1
        if len(data) - end > _LONGEST_HELD_LINE:
            end = len(data)
        self._held = data[end:]
        self._take(data[:end])

    def finish(self) -> str | None:
        """The stream has ended in good order. Return why it was not the rest of the log, if it was not."""
        if self._held and not self._mid_line and not _STAMP.match(b"\n" + self._held):
            return self._held.decode(errors="replace")  # the kubelet reports its errors in the body
        self._take(self._held)
        self._held = b""
        return "the node no longer has it" if self._seeking else None

    def _take(self, block: bytes) -> None:
        if not block:
            return
        text = (b" " if self._mid_line else b"\n") + block
        self._mid_line = not block.endswith(b"\n")
        if self._seeking:
            text = self._seek(text)
        skipped = min(self._repeated, len(text) - 1)
        self._repeated -= skipped
        text = text[skipped:]
        if len(text) == 1:
            return
        stamp = _last_stamp(text)
        if stamp and stamp != self._stamp:
            self._stamp, self._offset = stamp, len(text) - 1 - text.index(b"\n" + stamp)
        else:
            self._offset += len(text) - 1
        self._writer.write(_STAMP.sub(b"\n", text)[1:], f"{self._stamp.decode()} {self._offset}")

    def _seek(self, text: bytes) -> bytes:
        if (start := text.find(b"\n" + self._stamp)) >= 0:
            self._seeking, self._repeated = False, self._offset
            return text[start:]
        if (stamp := _last_stamp(text)) and _time(stamp) > _time(self._stamp) + _DISORDER:
            self._seeking = False
            self._writer.mark_gap("the node rotated the log before it was read")
            return text
        return b" "


def _last_stamp(text: bytes) -> bytes | None:
    found = _STAMP.match(text, max(0, text.rfind(b"\n", 0, -1)))
    return found[1] if found else None


def _time(stamp: bytes) -> datetime:
    return datetime.fromisoformat(stamp.decode())
