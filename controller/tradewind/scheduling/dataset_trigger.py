"""A consumer's pending dataset events, and which of them its next run takes."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Generic, Literal, Protocol, TypeVar

from tradewind.scheduling.dataset_condition import Condition
from tradewind.scheduling.ticks import DAWN, shifted


@dataclass(frozen=True, slots=True)
class DatasetTrigger:
    condition: Condition
    runs: Literal["batch", "each"] = "batch"
    match: Literal["latest", "interval"] = "latest"
    max_age: timedelta | None = None
    with_schedule: Literal["or", "and"] = "or"


class Event(Protocol):
    @property
    def event_id(self) -> int: ...
    @property
    def key(self) -> str: ...
    @property
    def at(self) -> datetime: ...
    @property
    def logical_date(self) -> datetime: ...


E = TypeVar("E", bound=Event)

_Age = tuple[datetime, int]  # an event's time and id, which order events from the oldest
_Queues = dict[str, list[_Age]]  # a heap for each key, never empty


class PendingEvents(Generic[E]):
    """Events that may be consumed together form a group: those of one logical date, or else all of them."""

    __slots__ = ("_by_age", "_complete", "_complete_by_date", "_events", "_groups", "trigger")

    def __init__(self, trigger: DatasetTrigger) -> None:
        self.trigger = trigger
        self._events: dict[int, E] = {}
        self._groups: dict[datetime, _Queues] = {}
        self._complete: set[datetime] = set()  # the groups for which the condition holds
        # Below their tops, these two heaps may keep entries for what is gone: see `_tidy`.
        self._complete_by_date: list[datetime] = []
        self._by_age: list[_Age] = []

    def __len__(self) -> int:
        return len(self._events)

    def __iter__(self) -> Iterator[E]:
        return iter(self._events.values())

    def add(self, event: E) -> None:
        """Keep an event until it is taken or expires. Adding one that is pending changes nothing."""
        if event.event_id in self._events:
            return
        self._events[event.event_id] = event
        age = (event.at, event.event_id)
        if self.trigger.max_age is not None:
            heapq.heappush(self._by_age, age)
        group = self._group(event.logical_date)
        queues = self._groups.setdefault(group, {})
        queue = queues.setdefault(event.key, [])
        heapq.heappush(queue, age)
        if len(queue) == 1 and group not in self._complete and self.trigger.condition.holds(queues):
            self._complete.add(group)
            heapq.heappush(self._complete_by_date, group)

    def take(self, logical_date: datetime | None = None) -> list[E]:
        """Remove and return the next run's events, oldest first; none unless the condition holds.

        `logical_date` matters only under `match: interval`, where it defaults to the oldest complete date.
        """
        if not self._complete:
            return []
        group = self._complete_by_date[0] if logical_date is None else self._group(logical_date)
        if group not in self._complete:
            return []
        queues = self._groups[group]
        if self.trigger.runs == "each":
            ages = [queues[key][0] for key in self._oldest_sufficient(queues)]
        else:
            ages = [age for queue in queues.values() for age in queue]
        taken = [self._remove(event_id) for _, event_id in sorted(ages)]
        self._tidy()
        return taken

    def expire(self, now: datetime) -> list[E]:
        """Remove and return the events that have reached `max_age`, oldest first."""
        expired = []
        while (expiry := self.next_expiry) and expiry <= now:
            expired.append(self._remove(self._by_age[0][1]))
            self._tidy()
        return expired

    @property
    def next_expiry(self) -> datetime | None:
        if self.trigger.max_age is None or not self._by_age:
            return None
        return shifted(self._by_age[0][0], self.trigger.max_age)

    def missing(self, logical_date: datetime | None = None) -> list[str]:
        """The keys still waited for. Under `match: interval`, for the date given or else the one begun last."""
        if logical_date is not None:
            return self.trigger.condition.missing(self._groups.get(self._group(logical_date), {}))
        return [] if self._complete else self.trigger.condition.missing(next(reversed(self._groups.values()), {}))

    def _group(self, logical_date: datetime) -> datetime:
        return logical_date if self.trigger.match == "interval" else DAWN

    def _oldest_sufficient(self, queues: _Queues) -> set[str]:
        """The keys whose oldest events first satisfied the condition, less any that it can do without."""
        holds = self.trigger.condition.holds
        keys: dict[str, None] = {}
        for key in sorted(queues, key=lambda key: queues[key][0]):
            keys[key] = None
            if holds(keys):
                break
        needed = set(keys)
        for key in reversed(keys):
            needed.remove(key)
            if not holds(needed):
                needed.add(key)
        return needed

    def _remove(self, event_id: int) -> E:
        """Events leave oldest first, so this one heads its queue."""
        event = self._events.pop(event_id)
        group = self._group(event.logical_date)
        queues = self._groups[group]
        heapq.heappop(queues[event.key])
        if not queues[event.key]:
            del queues[event.key]
            if group in self._complete and not self.trigger.condition.holds(queues):
                self._complete.remove(group)
            if not queues:
                del self._groups[group]
        return event

    def _tidy(self) -> None:
        """Bring a live entry to the top of each heap, and rebuild one that is mostly dead."""
        if len(self._by_age) > 2 * len(self._events):
            self._by_age = sorted({age for age in self._by_age if age[1] in self._events})
        while self._by_age and self._by_age[0][1] not in self._events:
            heapq.heappop(self._by_age)
        if len(self._complete_by_date) > 2 * len(self._complete):
            self._complete_by_date = sorted(self._complete)
        while self._complete_by_date and self._complete_by_date[0] not in self._complete:
            heapq.heappop(self._complete_by_date)
