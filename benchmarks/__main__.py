"""Runs the benchmarks that are named, or all. Nothing else should be running on the machine."""

import argparse
import asyncio
import sys

from benchmarks import engine, installed
from benchmarks.rig import Figures
from tests.cluster.release import fresh_namespaces
from tests.servers import devcluster

WITHOUT_CLUSTER = {
    "sla": engine.sla,
    "datasets": engine.datasets,
    "fan-out": engine.fan_out,
    "backfill": engine.backfill,
}
ON_CLUSTER = {"pods": installed.pods, "commands": installed.commands, "waits": installed.waits}


def main() -> None:
    known = [*WITHOUT_CLUSTER, *ON_CLUSTER]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(known))
    names = parser.parse_args().names or known
    if unknown := set(names) - set(known):
        parser.error(f"there is no benchmark {', '.join(unknown)}; choose from {', '.join(known)}")
    for name in filter(WITHOUT_CLUSTER.__contains__, names):
        _print(asyncio.run(WITHOUT_CLUSTER[name]()))
    if on_cluster := [name for name in names if name in ON_CLUSTER]:
        if not devcluster.KUBECONFIG.exists():
            sys.exit(f"Skipped {', '.join(on_cluster)}: run `make cluster` first")
        with fresh_namespaces() as cluster:
            cluster.install()
            for name in on_cluster:
                _print(asyncio.run(ON_CLUSTER[name](cluster)))


def _print(figures: Figures) -> None:
    for name, value in figures.items():
        print(f"{name:<48}{value}", flush=True)


main()
