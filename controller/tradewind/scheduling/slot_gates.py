"""The tree in which requests wait for slots.

A gate stands for one limit. The widest is at the root, and a request hangs below the gates of all its needs. Each
gate offers its parent one request: the next of those below it, if the limit has room. So a full limit withdraws
a single offer, however many wait behind it, and nothing is held on behalf of a request that cannot start.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Hashable
from dataclasses import dataclass, field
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


@dataclass(slots=True, eq=False)
class Share:
    """One group's standing on one limit."""

    turn: int  # when it was last served, or else when it arrived
    used: int = 0
    requests: int = 0  # waiting or held
    contests: dict[Gate, None] = field(default_factory=dict)  # the gates that rank it against others by this


@dataclass(slots=True, eq=False)
class Limit:
    key: Hashable
    fair: bool
    size: int | None = None
    used: int = 0
    waiting: int = 0
    shares: dict[Hashable, Share] = field(default_factory=dict)
    gates: dict[Gate, None] = field(default_factory=dict)

    @property
    def room(self) -> float:
        return math.inf if self.size is None else self.size - self.used

    def could_hold(self, amount: int) -> bool:
        return self.size is None or amount <= self.size


@dataclass(slots=True, eq=False)
class Request:
    item: Any
    needs: dict[Limit, int]  # narrowest first
    group: Hashable
    rank: tuple[Any, ...] = ()
    arrival: int = 0
    gate: Gate | None = None  # the narrowest, while it waits
    amount: int = 1  # of that gate's limit


class Gate:
    __slots__ = (
        "_by_group",
        "_by_priority",
        "_by_turn",
        "_fair",
        "_large",
        "_moved",
        "_offers",
        "amount",
        "below",
        "branches",
        "claim",
        "depth",
        "limit",
        "parent",
    )

    def __init__(self, limit: Limit, parent: Gate | None = None, amount: int = 1) -> None:
        self.limit, self.parent = limit, parent
        self.amount = amount  # what every request below needs of the parent's limit
        self.depth: int = parent.depth + 1 if parent else 0
        self.branches: dict[tuple[Limit, int], Gate] = {}
        self.below = 0  # requests
        self.claim: Gate | Request | None = None  # the child for which freed slots are being saved up
        self._fair: Limit | None = limit if limit.fair else parent._fair if parent else None
        self._offers: dict[Gate | Request, Request] = {}
        self._large: dict[Gate | Request, Request] = {}  # the offers that a smaller limit could never hold
        self._by_group: dict[Hashable, Ranking[Gate | Request]] = {}
        self._by_priority: Ranking[Hashable] = Ranking()
        self._by_turn: Ranking[Hashable] = Ranking()
        self._moved: dict[Hashable, None] = {}  # groups to rank again

    def receive(self, child: Gate | Request, offer: Request | None) -> None:
        """Take note of what a child now offers."""
        if offer and child.amount > 1:
            self._large[child] = offer
        else:
            self._large.pop(child, None)
        if offer and child.amount > 1 and not self.limit.could_hold(child.amount):
            offer = None
        if self._offers.get(child) is offer:
            return
        old = self._offers.pop(child, None)
        if offer:
            self._enter(child, offer)
        elif self.claim is child:
            self.claim = None
        if old and not (offer and offer.group == old.group):
            self._leave(child, old.group)

    def resized(self) -> None:
        for child, offer in list(self._large.items()):
            self.receive(child, offer)

    def rank_again(self, group: Hashable) -> None:
        self._moved[group] = None

    def offer(self) -> Request | None:
        """The request to pass up, once every child's offer has been received."""
        self._rank_groups()
        if not self._offers:
            return None
        child = self.next_child(fair_room=1)
        if child.amount <= self.limit.room:
            return self._offers[child]
        if self.limit.room > 0:
            self.claim = child
        return None

    def next_child(self, fair_room: float | None = None) -> Gate | Request:
        if self.claim:
            return self.claim
        if len(self._by_group) == 1:
            return next(iter(self._by_group.values())).first()
        urgent = self._by_group[self._by_priority.first()].first()
        if self._fair is None:
            return urgent
        due = self._by_group[self._by_turn.first()].first()
        # The scarcer limit decides: a turn is taken only if priority loses nothing by it here.
        spare = self.limit.room - due.amount >= urgent.amount * (fair_room or self._fair.room)
        return due if self.limit.fair or spare else urgent

    def _enter(self, child: Gate | Request, offer: Request) -> None:
        if offer.group not in self._by_group:
            if len(self._by_group) == 1:  # a group on its own is not kept ranked
                self.rank_again(next(iter(self._by_group)))
            self._by_group[offer.group] = Ranking()
        self._offers[child] = offer
        self._by_group[offer.group].put(child, (offer.rank, offer.arrival))
        self.rank_again(offer.group)

    def _leave(self, child: Gate | Request, group: Hashable) -> None:
        self._by_group[group].discard(child)
        self.rank_again(group)
        if not self._by_group[group]:
            del self._by_group[group], self._moved[group]
            self._unrank(group)

    def _rank_groups(self) -> None:
        moved, self._moved = self._moved, {}
        for group in moved:
            if len(self._by_group) == 1:
                self._unrank(group)
            elif group in self._by_group:
                priority = self._offers[self._by_group[group].first()].rank[0]
                self._by_priority.put(group, (priority, *self._standing(self.limit, group)))
                if self._fair:
                    self._by_turn.put(group, self._standing(self._fair, group))

    def _standing(self, limit: Limit, group: Hashable) -> tuple[int, int]:
        share = limit.shares[group]
        share.contests[self] = None
        return share.used, share.turn

    def _unrank(self, group: Hashable) -> None:
        self._by_priority.discard(group)
        self._by_turn.discard(group)
        for limit in (self.limit, self._fair):
            if limit and group in limit.shares:
                limit.shares[group].contests.pop(self, None)
