"""What all tests share: a clean environment, a real Postgres and S3, and the handling of tiers that cannot run."""

import os
import subprocess

import pytest

from tests.servers import airflow
from tests.servers.postgres import Postgres, find_programs
from tests.tiers import Tier


def pytest_configure():
    """Keep the user's settings and clusters out of reach, for the tests and for what they start."""
    for name in list(os.environ):
        if name.startswith(("TRADEWIND_", "KUBERNETES_", "HELM_", "AWS_")):
            del os.environ[name]
    os.environ["KUBECONFIG"] = os.devnull  # unset, it would mean ~/.kube/config
    os.environ["AWS_CONFIG_FILE"] = os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.devnull
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(scope="session")
def postgres():
    if find_programs() is None:
        Tier.POSTGRES.skip()
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """The URL of an empty database."""
    url = postgres.create_database()
    yield url
    postgres.start()  # the test may have left it stopped
    postgres.drop_database(url)


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    """The same, once for each kind of store."""
    return f"sqlite:///{tmp_path}/store.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.fixture(scope="session")
def s3():
    from tests.servers.s3 import S3Server, find_minio  # boto3 is slow to import

    if find_minio() is None:
        Tier.S3.skip()
    with S3Server() as server:
        yield server


@pytest.fixture(scope="session")
def pythons():
    """The Python of each major version of Airflow."""
    try:
        return {major: str(airflow.python(major)) for major in airflow.VERSIONS}
    except subprocess.CalledProcessError:
        Tier.AIRFLOW.skip()


@pytest.fixture(scope="session")
def graphviz():
    pytest.importorskip("pygraphviz", reason=Tier.GRAPHS.value, exc_type=ImportError)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skip_in_ci((yield))


def _fail_skip_in_ci(report):
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI. {report.longrepr[2]}"
    return report


def pytest_terminal_summary(terminalreporter):
    reasons = {report.longrepr[2].removeprefix("Skipped: ") for report in terminalreporter.stats.get("skipped", [])}
    if skipped := [tier.value for tier in Tier if tier.value in reasons]:
        terminalreporter.write_line(f"Skipped tiers: {'; '.join(skipped)}", yellow=True)
