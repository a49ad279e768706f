"""How an interval of a DAG's present schedule fits among runs that may be of an earlier one."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import accumulate

from tradewind.scheduling.ticks import DAWN
from tradewind.scheduling.timetables import Interval


class Tiling:
    def __init__(self, runs: Mapping[datetime, Interval]) -> None:
        """`runs` gives what each run covers, by its logical date."""
        self._runs, self._dates = runs, sorted(runs)
        self._reached = [DAWN, *accumulate((runs[date].end for date in self._dates), max)]  # by the runs before each

    def pieces(self, whole: Interval) -> Iterator[Interval]:
        """In order, the runs that are dated in `whole`, and the time in it that no run covers."""
        first, stop = bisect_left(self._dates, whole.start), bisect_left(self._dates, whole.end)
        reached = max(whole.start, self._reached[first])
        for date in self._dates[first:stop]:
            covered = self._runs[date]
            if covered.start == covered.end and date != whole.start:
                continue  # a run of one instant covers no time
            if reached < covered.start and reached not in self._runs:
                yield Interval(reached, covered.start)
            yield Interval(date, covered.end)
            reached = max(reached, covered.end)
        if reached < whole.end and reached not in self._runs:  # a logical date has one run, even if of an instant
            yield Interval(reached, whole.end)
