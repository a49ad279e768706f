"""Soaks the engine in simulated stories, or replays one. Exits 1 if a promise is broken."""

import argparse
import asyncio
import logging
import sys
import time
from collections import Counter
from contextlib import ExitStack
from itertools import count

from tests.servers.postgres import Postgres
from tests.simulation.databases import new_database
from tests.simulation.simulation import SCALES, Broken, Plan, Simulation
from tests.simulation.workers import story


def options():
    parser = argparse.ArgumentParser("python -m tests.simulation", description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="how long to soak (600)")
    parser.add_argument("--first", type=int, default=0, help="the seed to begin with (0)")
    parser.add_argument("--size", choices=SCALES, default="large")
    parser.add_argument("--postgres", action="store_true", help="on Postgres, with its lease and deposed leaders")
    parser.add_argument("--sweep", action="store_true", help="play each story once for every point it can crash at")
    parser.add_argument("--workers", action="store_true", help="play stories of a pool's workers instead")
    parser.add_argument("--seed", type=int, help="replay this story, and print every step")
    parser.add_argument("--crash-at", type=int, help="with --seed, the one point to crash at")
    return parser.parse_args()


async def replay(server, plan):
    with new_database(server) as url:
        simulation = Simulation(url, plan)
        try:
            await simulation.play()
        finally:
            print(*simulation.trace, sep="\n")


async def soak(server, given):
    totals, until = Counter(), time.monotonic() + given.seconds

    async def play(plan):
        with new_database(server) as url:
            simulation = Simulation(url, plan)
            try:
                totals.update((await simulation.play()).counts)
            except Broken as broken:
                totals["BROKEN"] += 1
                print(*str(broken).splitlines()[:-15], sep="\n", flush=True)
        return simulation

    for seed in count(given.first):
        simulation = await play(Plan(seed, given.size, 0 if given.sweep else None))
        for point in range(simulation.faults.points if given.sweep else 0):
            await play(Plan(seed, given.size, point + 1))
        if time.monotonic() > until:
            break
    return _sum_up(given.first, seed, totals)


def soak_workers(given):
    totals, until = Counter(), time.monotonic() + given.seconds
    logging.disable()
    for seed in count(given.first) if given.seed is None else [given.seed]:
        try:
            totals.update(story.play(seed))
        except AssertionError as broken:
            totals["BROKEN"] += 1
            print(broken, flush=True)
        if time.monotonic() > until:
            break
    return _sum_up(given.first, seed, totals)


def _sum_up(first, last, totals):
    print(f"Seeds {first} to {last}", *(f"{n:>10,}  {what}" for what, n in sorted(totals.items())), sep="\n")
    return totals["BROKEN"] > 0


def main():
    given = options()
    if given.workers:
        sys.exit(soak_workers(given))
    with ExitStack() as stack:
        server = stack.enter_context(Postgres()) if given.postgres else None
        if given.seed is None:
            sys.exit(asyncio.run(soak(server, given)))
        asyncio.run(replay(server, Plan(given.seed, given.size, given.crash_at)))


main()
