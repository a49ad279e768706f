"""A queue in which destinations take turns, so that a slow one holds up only itself."""

from collections import Counter, OrderedDict, deque
from collections.abc import Callable

from tradewind.notify.notice import Notification

_Key = tuple[str, tuple[str, ...], str]


class Lanes:
    """Hands out at most `width` notifications of one destination at a time, oldest first."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._waiting: OrderedDict[_Key, deque[Notification]] = OrderedDict()
        self._taken: Counter[_Key] = Counter()

    @property
    def taken(self) -> int:
        return self._taken.total()

    def add(self, notification: Notification) -> None:
        self._waiting.setdefault(_key(notification), deque()).append(notification)

    def take(self) -> Notification | None:
        # This passes over full lanes only, and there are no more of those than tries under way.
        key = next((key for key in self._waiting if self._taken[key] < self._width), None)
        if key is None:
            return None
        lane = self._waiting.pop(key)
        notification = lane.popleft()
        if lane:
            self._waiting[key] = lane
        self._taken[key] += 1
        return notification

    def release(self, notification: Notification) -> None:
        self._taken -= Counter([_key(notification)])

    def keep(self, wanted: Callable[[Notification], bool]) -> None:
        """Drops the waiting notifications that are not wanted."""
        lanes = ((key, deque(filter(wanted, lane))) for key, lane in self._waiting.items())
        self._waiting = OrderedDict((key, lane) for key, lane in lanes if lane)


def _key(notification: Notification) -> _Key:
    return notification.namespace, tuple(notification.destination.to), notification.destination.url
