"""Prints the seconds that each run of 1,000 cached tasks takes, after the one that fills the cache."""

import time

from prefect import flow, task
from prefect.cache_policies import INPUTS, TASK_SOURCE


@task(cache_policy=INPUTS + TASK_SOURCE, persist_result=True)
def step(number: int) -> int:
    return number


@flow
def cached() -> list[str]:
    return [step(number, return_state=True).name for number in range(1000)]  # faster than `map` on two cores


cached()
for _ in range(3):
    began = time.monotonic()
    assert set(cached()) == {"Cached"}
    print(time.monotonic() - began)
