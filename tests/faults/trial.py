"""Puts an install under load, strikes it with faults, lets it settle and gathers the evidence."""

import random
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from tests.faults import evidence
from tests.faults.load import MAILING_TASKS, Sizes
from tests.faults.rig import Cancelled, Rig

_TRIES = 3  # of a fault that finds nothing to strike
_SETTLING_SECONDS, _MAILING_SECONDS = 300, 45


@dataclass(frozen=True)
class Plan:
    lanes: Sequence[Mapping[Callable, int]]  # how often each fault strikes; a lane's follow each other, lanes overlap
    tasks: int  # the load lasts until so many are asked for, and the faults are through
    seconds: float  # or until this long has passed
    sizes: Sizes

    def counts(self):
        return Counter({_name(fault): count for lane in self.lanes for fault, count in lane.items()})

    def only(self, names):
        lanes = [{fault: count for fault, count in lane.items() if _name(fault) in names} for lane in self.lanes]
        return replace(self, lanes=lanes)


@dataclass(frozen=True)
class Strike:
    fault: str
    at: datetime
    seconds: float
    proof: Mapping[str, float] | None = None  # None if it missed
    trouble: str | None = None  # such as an install that did not recover


class Trial:
    """The seed fixes the order of the faults and their lengths. What each one meets depends on timing too."""

    def __init__(self, cluster, smtp, witness, plan, seed):
        self.rig, self._plan, self._seed = Rig(cluster, smtp, witness, plan.sizes), plan, seed
        self._load = self.rig.load
        self.strikes = []

    def run(self):
        self._load.start()
        self._began = time.monotonic()
        with ThreadPoolExecutor() as pool:
            try:
                lanes = [pool.submit(self._run_lane, number) for number in range(len(self._plan.lanes))]
                while self._progress() < 1 or not all(lane.done() for lane in lanes):
                    if self._elapsed() > self._plan.seconds:
                        break
                    self._load.feed()
                    time.sleep(0.2)
            finally:
                self.rig.cancelled.set()
        for lane in lanes:
            lane.result()
        self.rig.cancelled.clear()
        self._load.stop()
        self.rig.poll(self._has_settled, _SETTLING_SECONDS, every=2)
        self.rig.poll(self._has_mailed, _MAILING_SECONDS)
        self.rig.keep_logs()
        return evidence.gather(self.rig)

    def problems(self):
        """Where the install did not recover, or the trial was gentler than its plan."""
        found = [f"{each.fault} at {each.at:%H:%M:%S}: {each.trouble}" for each in self.strikes if each.trouble]
        missing = self._plan.counts() - Counter(each.fault for each in self.strikes if each.proof)
        return found + [f"{fault} struck {count} times less than planned" for fault, count in missing.items()]

    def _elapsed(self):
        return time.monotonic() - self._began

    def _progress(self):
        others = self.rig.witness.count("tick") + self.rig.witness.count("day")
        return (len(self._load.requested) * len(self._load.pipeline_tasks) + others) / self._plan.tasks

    def _run_lane(self, number):
        chance = random.Random(f"{self._seed}/{number}")
        deck = [fault for fault, count in self._plan.lanes[number].items() for _ in range(count)]
        chance.shuffle(deck)
        try:
            self.rig.expect(self.rig.witness.count, "the load has begun")
            for position, fault in enumerate(deck):
                # Spread over the load, or over the time if the load is slow.
                while max(self._progress(), self._elapsed() / self._plan.seconds) < 0.85 * position / len(deck):
                    self.rig.hold(0.2)
                own_chance = random.Random(chance.random())
                for _ in range(_TRIES):
                    if self._strike(fault, own_chance):
                        break
        except Cancelled:
            pass

    def _strike(self, fault, chance):
        """False if it is worth another try."""
        name, at, proof, trouble = _name(fault), datetime.now(UTC), None, None
        try:
            proof = fault(self.rig, chance)
            before = self.rig.witness.count()
            self.rig.expect(lambda: self.rig.witness.count() > before, "tasks start again")
        except Cancelled:
            raise
        except Exception as error:  # the other faults, and the audit, still have something to tell
            trouble = f"{type(error).__name__}: {error}"
        finally:
            seconds = (datetime.now(UTC) - at).total_seconds()
            self.strikes.append(Strike(name, at, round(seconds, 1), proof, trouble))
        outcome = trouble or proof or "missed"
        print(f"{at:%H:%M:%S} {name}, {seconds:.0f} s: {outcome}; {self.rig.witness.count()} executions", flush=True)
        return bool(proof or trouble)

    def _has_settled(self):
        last_ticks = sum(dag == "ticks" for dag, *_ in self._load.owed) <= self.rig.witness.count("tick")
        return last_ticks and not evidence.leftovers(self.rig)

    def _has_mailed(self):
        return len(set(evidence.mails(self.rig))) >= len(MAILING_TASKS) * len(self._load.requested)


def _name(fault):
    return getattr(fault, "func", fault).__name__
