"""A priority queue whose members can be moved and removed."""

import heapq
from collections.abc import Hashable
from itertools import count
from typing import Any, Generic, TypeVar

M = TypeVar("M", bound=Hashable)

_serials = count()  # so that members themselves are never compared


class Ranking(Generic[M]):
    """Lowest rank first. Every operation is amortised O(log n)."""

    __slots__ = ("_heap", "_live")

    def __init__(self) -> None:
        self._heap: list[tuple[Any, int, M]] = []
        self._live: dict[M, tuple[Any, int, M]] = {}

    def __len__(self) -> int:
        return len(self._live)

    def put(self, member: M, rank: Any) -> None:
        entry = self._live[member] = (rank, next(_serials), member)
        heapq.heappush(self._heap, entry)
        self._sweep()

    def discard(self, member: M) -> None:
        if self._live.pop(member, None):
            self._sweep()

    def first(self) -> M:
        while self._live.get(self._heap[0][-1]) is not self._heap[0]:
            heapq.heappop(self._heap)
        return self._heap[0][-1]

    def _sweep(self) -> None:
        if len(self._heap) > 2 * len(self._live):
            self._live = dict(self._live)  # a dict keeps the size of its busiest moment
            self._heap = list(self._live.values())
            heapq.heapify(self._heap)
