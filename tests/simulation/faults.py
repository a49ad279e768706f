"""Decides when the leader dies, and what becomes of a message on its way."""

from datetime import timedelta

from tradewind.store.database import StoreError

RELIST = 20  # seconds until a lost event is made up for


class Crash(StoreError):
    """Unwinds the engine, which passes on a store's error as it is."""


class Bug(Exception):
    """Of the engine's own, in the middle of a step."""


class Faults:
    def __init__(self, dice, counts, *, crash_rate, crash_at, unreliable):
        self._dice, self._counts = dice, counts
        self._crash_rate, self._crash_at, self._unreliable = crash_rate, crash_at, unreliable
        self.points = 0
        self.died_at = None
        self.bug_rate = 0
        self._recurrences = 0

    def calm(self):
        self._crash_rate, self.bug_rate, self._recurrences, self._unreliable = 0, 0, 0, False

    def spare(self):
        self._crash_at = None

    def point(self, name):
        """A place where the leader can die. Once it has, it does nothing more."""
        if not self.died_at:
            self.points += 1
            if self.points == self._crash_at or self._dice.random() < self._crash_rate:
                self.died_at = name
                self._counts[f"crashes {name}"] += 1
        if self.died_at:
            raise Crash(self.died_at)

    def maybe_bug(self):
        """Some come back at once, so that a DAG is stalled."""
        if self._recurrences:
            self._recurrences -= 1
        elif self.bug_rate and self._dice.random() < self.bug_rate:
            self._recurrences = self._dice.choice([0, 0, 1, 2])
        else:
            return
        self._counts["bugs"] += 1
        raise Bug

    def strikes(self, chance, what):
        struck = self._unreliable and self._dice.random() < chance
        self._counts[what] += struck
        return struck

    def delay(self, what):
        late = self.strikes(0.15, f"{what} delayed")
        return timedelta(seconds=self._dice.choice([0.01, 0.2, 1, 6]) if late else 0)

    def deliveries(self, what, *, needed):
        """The delay of each copy that arrives. A relist brings the news of one that is `needed` and lost."""
        if self.strikes(0.06, f"{what} lost"):
            return [timedelta(seconds=RELIST)] if needed else []
        first = self.delay(what)
        return [first, first + self.delay(what)] if self.strikes(0.1, f"{what} duplicated") else [first]
