"""The cluster tier: the built image and the chart, on the cluster of `make cluster`."""

import pytest
import urllib3

from tests.cluster.api import Api
from tests.cluster.release import Cluster, fresh_namespaces
from tests.servers import devcluster
from tests.servers.smtp import SmtpServer
from tests.tiers import Tier
from tradewind.kube.client import Kube


@pytest.fixture(scope="session")
def host_ip():
    """Where Pods reach a server that a test starts. Without a cluster, whatever needs this is skipped."""
    if not devcluster.KUBECONFIG.exists():
        Tier.CLUSTER.skip()
    try:
        Api("default").send("GET", "/readyz")
    except urllib3.exceptions.HTTPError:
        Tier.CLUSTER.skip()
    return devcluster.host_ip()


@pytest.fixture(scope="session", autouse=True)
def _leave_no_crds(host_ip):
    """Helm would refuse a later install by hand, for CRDs that belong to a release of the tests."""
    api, path = Api("default"), "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    names = [f"{file.stem}.tradewind.dev" for file in (devcluster.ROOT / "crds").glob("*.yaml")]
    new = [name for name in names if not api.send("GET", f"{path}/{name}")]
    yield
    for name in new:
        api.send("DELETE", f"{path}/{name}")


@pytest.fixture(scope="session")
def smtp(host_ip):
    """The server that `cluster` sends its mail to. Tests share it, so each should use addresses of its own."""
    with SmtpServer(host_ip) as server:
        yield server


@pytest.fixture(scope="session")
def cluster(host_ip, smtp):
    """One install for all tests, which leave its controller running. Its webhooks may reach `host_ip`."""
    mail = {"host": smtp.host, "port": smtp.port, "security": "none"}
    with fresh_namespaces() as cluster:
        try:
            cluster.install({"smtp": mail, "webhooks": {"allowedNetworks": [f"{host_ip}/32"]}}, wait=False)
            cluster.allow_killing()
            cluster.wait_until_ready()
        except AssertionError as error:
            pytest.fail(f"The install failed: {error}\n{cluster.diagnostics()}", pytrace=False)
        yield cluster


@pytest.fixture
def spare_cluster(host_ip):
    """Namespaces with nothing installed, for a test that installs, upgrades or uninstalls by itself."""
    with fresh_namespaces() as cluster:
        yield cluster


@pytest.fixture
async def kube(host_ip, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(devcluster.KUBECONFIG))
    kube = await Kube.connect()
    yield kube
    await kube.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when == "call":
        for name, value in item.funcargs.items():
            if isinstance(value, Cluster):
                report.sections.append((f"State of {name}", value.diagnostics()))
    return report
