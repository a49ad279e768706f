"""An event loop whose clock jumps, and connections that can stall or be cut."""

import asyncio
import selectors
from collections import deque

EPOCH = 1_700_000_000


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._clock = _Clock()
        super().__init__(self._clock)

    def time(self):
        return self._clock.now


class _Clock(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "nothing is left to happen"
        self.now += timeout
        return []


class Socket:
    """One end of a connection, and its own writer. As in TCP, what cannot get through is kept and sent later."""

    def __init__(self, dice, is_up, peer=None):
        self._dice, self._is_up, self._unsent, self._closed = dice, is_up, deque(), False
        self.reader, self.transport = asyncio.StreamReader(), self
        self.peer = peer or Socket(dice, is_up, self)

    def is_closing(self):
        return self._closed

    def write(self, data):
        if not self._unsent:
            asyncio.get_running_loop().call_later(self._dice.choice([0.0005, 0.002, 0.05]), self._deliver)
        self._unsent.append(data)

    def abort(self):
        if not self._closed:
            self._closed = True
            self.reader.feed_eof()
            for _ in range(self._dice.randint(0, len(self._unsent))):
                self._unsent.pop()
            self.write(None)

    def _deliver(self):
        if not self._is_up():
            asyncio.get_running_loop().call_later(0.5, self._deliver)
        while self._unsent and self._is_up():
            if (data := self._unsent.popleft()) is None:
                self.peer.abort()
            elif not self.peer.is_closing():
                self.peer.reader.feed_data(data)
