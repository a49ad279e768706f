"""How long a failed task waits before its next try."""

import hashlib
import math
from dataclasses import dataclass
from datetime import timedelta

MAX_BACKOFF = timedelta(hours=24)

_MAX_DOUBLINGS = 64  # takes any delay far past MAX_BACKOFF


@dataclass(frozen=True, slots=True)
class RetryPolicy:
    retries: int = 0
    delay: timedelta = timedelta(minutes=5)
    exponential: bool = False
    max_delay: timedelta | None = None  # as in Airflow, this caps only an exponential delay

    def delay_after(self, try_number: int, seed: str) -> timedelta:
        """The wait after try `try_number`, counted from 1. `seed` names the task and run, and fixes the jitter."""
        if not self.exponential:
            return self.delay
        least = max(1, math.ceil(self.delay.total_seconds() * 2 ** min(try_number - 1, _MAX_DOUBLINGS)))
        digest = hashlib.sha1(f"{seed}#{try_number}".encode(), usedforsecurity=False).digest()
        seconds = min(least + int.from_bytes(digest) % least, MAX_BACKOFF.total_seconds())
        return min(timedelta(seconds=seconds), self.max_delay or MAX_BACKOFF)
