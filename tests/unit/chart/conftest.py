"""Runs helm on the chart, with no cluster."""

import json
import subprocess

import pytest
import yaml

from tests.servers import devcluster
from tests.tiers import Tier


class Chart:
    path = devcluster.ROOT / "helm/tradewind"

    def __init__(self, program):
        self._program = program

    def helm(self, *arguments, namespace="system", **values):
        command = [self._program, *arguments, self.path, "--namespace", namespace, "--values", "-"]
        return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)

    def render(self, **values):
        """The objects of a release named "etl", by (kind, namespace, name). CRDs only if asked for."""
        done = self.helm("template", "etl", **{"crds": {"install": False}} | values)
        assert done.returncode == 0, done.stderr
        objects = [found for found in yaml.load_all(done.stdout, yaml.CSafeLoader) if found]
        named = {(o["kind"], o["metadata"].get("namespace"), o["metadata"]["name"]): o for o in objects}
        assert len(named) == len(objects), "two objects share a name"
        return named


@pytest.fixture(scope="session")
def chart():
    return Chart(devcluster.find_program("helm") or Tier.CHART.skip())


@pytest.fixture(scope="session")
def defaults(chart):
    return chart.render()
