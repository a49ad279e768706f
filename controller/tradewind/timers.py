"""Every deadline of the engine, in one heap."""

import heapq
from collections.abc import Callable, Hashable, Iterator
from datetime import datetime
from itertools import count


class Timers:
    """At most one timer for a key. A cancelled one stays in the heap until it surfaces or the heap is compacted."""

    def __init__(self) -> None:
        self._heap: list[tuple[datetime, int]] = []
        self._armed: dict[int, tuple[Hashable, Callable[[], None]]] = {}
        self._serial_of: dict[Hashable, int] = {}
        self._serials = count()

    def set(self, key: Hashable, at: datetime | None, callback: Callable[[], None]) -> None:
        """Replace the key's timer; with no time, only cancel it."""
        self.cancel(key)
        if at is not None:
            serial = self._serial_of[key] = next(self._serials)
            self._armed[serial] = (key, callback)
            heapq.heappush(self._heap, (at, serial))

    def cancel(self, key: Hashable) -> None:
        if (serial := self._serial_of.pop(key, None)) is not None:
            del self._armed[serial]
            if len(self._heap) > 2 * len(self._armed) + 64:
                self._heap = [entry for entry in self._heap if entry[1] in self._armed]
                heapq.heapify(self._heap)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._serial_of

    @property
    def next_due(self) -> datetime | None:
        while self._heap and self._heap[0][1] not in self._armed:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def pop_due(self, now: datetime) -> Iterator[Callable[[], None]]:
        while (at := self.next_due) is not None and at <= now:
            key, callback = self._armed.pop(heapq.heappop(self._heap)[1])
            del self._serial_of[key]
            yield callback
