"""The Airflow tier: one warm loader for each major version. IMPORT_TEST_PYTHON names another Airflow to test with."""

import os
from contextlib import ExitStack
from unittest.mock import patch

import pytest

from tests.importer.support import Importer
from tests.servers import airflow
from tradewind.importer.loader import started

_OTHER = os.environ.get("IMPORT_TEST_PYTHON")


@pytest.fixture(scope="session", params=["other"] if _OTHER else airflow.VERSIONS)
def loader(request, pythons, tmp_path_factory):
    environment = airflow.environment(tmp_path_factory.mktemp("airflow")) | {"TEAM_TOKEN": "canary-of-the-team"}
    with ExitStack() as stack:
        with patch.dict(os.environ, environment, clear=True):
            warm = stack.enter_context(started(_OTHER or pythons[request.param], seconds=120))
        yield warm


@pytest.fixture
def imported(loader, tmp_path):
    return Importer(loader, tmp_path)
