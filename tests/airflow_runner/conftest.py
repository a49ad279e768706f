"""Runs DAG files with `tradewind run` and a real Airflow. IMPORT_TEST_PYTHON names another Airflow to test with."""

import os
import subprocess

import pytest

from tests.airflow_runner.support import Runner
from tests.servers import airflow

_OTHER = os.environ.get("IMPORT_TEST_PYTHON")


@pytest.fixture(params=["other"] if _OTHER else airflow.VERSIONS)
def run(request, pythons, tmp_path):
    if not _OTHER:
        return Runner(pythons[request.param], airflow.VERSIONS[request.param], tmp_path)
    ask = "from importlib.metadata import version; print(version('apache-airflow'))"
    version = subprocess.check_output([_OTHER, "-c", ask], text=True)
    return Runner(_OTHER, version, tmp_path)
