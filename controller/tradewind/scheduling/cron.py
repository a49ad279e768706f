"""The ticks of a cron expression in a time zone.

croniter finds wall-clock times. They become instants by Airflow's rules:

- An expression that names every hour follows elapsed time: it fires in both passes of a repeated hour, and
  not in a skipped one.
- For any other, a repeated time fires at its second occurrence. The first skipped time moves forward by the
  length of the gap, and stands for every time that it jumps over.
"""

import copy
from bisect import bisect_left, bisect_right
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

from croniter import CroniterBadDateError

from tradewind.scheduling.cron_syntax import parse_cron
from tradewind.scheduling.ticks import DAWN, INSTANT, NEVER, Ticks, shifted
from tradewind.scheduling.zones import ClockChange, change_around, instant_of, offset_at

# Looking for a clock change needs a few days of calendar on each side.
_FIRST = DAWN + timedelta(days=7)
_LAST = NEVER - timedelta(days=7)
_MINUTE = timedelta(minutes=1)


class Cron(Ticks):
    __slots__ = ("_every_hour", "_times", "_zone")

    def __init__(self, expression: str, zone: tzinfo) -> None:
        self._times = parse_cron(expression)
        self._every_hour = self._times.expanded[1] == ["*"]
        self._zone = zone

    def after(self, moment: datetime) -> datetime:
        moment = max(moment, _FIRST)
        while moment <= _LAST:
            if change := change_around(moment + INSTANT, self._zone):
                ticks = _ticks_during(self, change)
                if (index := bisect_right(ticks, moment)) < len(ticks):
                    return ticks[index]
                moment = change.end - INSTANT
                continue
            tick = self._instant(self._wall_after(moment + offset_at(moment + INSTANT, self._zone)))
            if tick > _LAST:
                break
            if not (change := change_around(tick, self._zone)):
                return tick
            moment = change.start - INSTANT
        return NEVER

    def before(self, moment: datetime) -> datetime:
        moment = min(moment, _LAST)
        while moment >= _FIRST:
            if change := change_around(moment - INSTANT, self._zone):
                ticks = _ticks_during(self, change)
                if index := bisect_left(ticks, moment):
                    return ticks[index - 1]
                moment = change.start
                continue
            tick = self._instant(self._wall_before(moment + offset_at(moment - INSTANT, self._zone)))
            if tick < _FIRST:
                break
            if not (change := change_around(tick, self._zone)):
                return tick
            moment = change.end
        return DAWN

    def earlier(self, moment: datetime, by: timedelta) -> datetime:
        """Across a clock change, 06:00 less a day is 06:00 and less six hours is midnight, if those are ticks."""
        elapsed = shifted(moment, -by)
        if self._every_hour or not by or not (_FIRST <= moment <= _LAST and _FIRST <= elapsed <= _LAST):
            return elapsed
        offsets = [offset_at(moment, self._zone)]
        if (change := change_around(moment, self._zone)) and change.old_offset < change.new_offset:
            offsets.append(change.old_offset)  # it may stand for a time that the clock skipped
        found = [instant_of((elapsed + offset).replace(tzinfo=None), self._zone) for offset in offsets]
        ticks = [each for each in (*found, elapsed) if self.at_or_after(each) == each]
        return min(ticks, key=lambda tick: tick == moment, default=elapsed)

    # A wall time is held as the UTC datetime with the same reading, so that an offset converts it by addition.

    def _wall_after(self, wall: datetime) -> datetime:
        return _search(self, wall.replace(second=0, microsecond=0), forward=True)

    def _wall_before(self, wall: datetime) -> datetime:
        return _search(self, (wall - INSTANT).replace(second=0, microsecond=0) + _MINUTE, forward=False)

    def _instant(self, wall: datetime) -> datetime:
        return wall.replace(tzinfo=self._zone).astimezone(UTC) if _FIRST <= wall <= _LAST else wall


@lru_cache(maxsize=4096)  # DAGs that share a schedule ask the same questions at the same time
def _search(cron: Cron, minute: datetime, *, forward: bool) -> datetime:
    times = copy.copy(cron._times)  # croniter keeps its position, and a Cron is shared
    try:
        found = (times.get_next if forward else times.get_prev)(datetime, minute.replace(tzinfo=None))
    except CroniterBadDateError:
        return NEVER if forward else DAWN
    return found.replace(tzinfo=UTC)


@lru_cache(maxsize=1024)
def _ticks_during(cron: Cron, change: ClockChange) -> tuple[datetime, ...]:
    ticks: list[datetime] = []
    wall = cron._wall_after(change.start + change.old_offset - INSTANT)
    while wall < change.end + change.new_offset:
        by_old_clock, by_new_clock = wall - change.old_offset, wall - change.new_offset
        occurrences = [by_old_clock] if by_old_clock < change.at else []
        if by_new_clock >= change.at:
            occurrences.append(by_new_clock)
        if cron._every_hour:
            ticks += occurrences
        elif occurrences:
            ticks.append(occurrences[-1])
        else:
            ticks.append(by_old_clock)
            wall = by_old_clock + change.new_offset
        wall = cron._wall_after(wall)
    return tuple(sorted(ticks))
