import pytest

from tests.servers.background import Certificate
from tests.unit.notify.samples import NOW
from tradewind.notify.senders import make_senders
from tradewind.resources.variable import VariableSpec
from tradewind.settings import Settings
from tradewind.templating.renderer import Renderer
from tradewind.vault.keyring import KeyRing
from tradewind.vault.vault import Vault


@pytest.fixture
def vault():
    return Vault(KeyRing(None))


@pytest.fixture
def set_variable(vault):
    def put(key, value, sensitive=False):
        vault.put("Variable", "team", key, VariableSpec(value=value, sensitive=sensitive), created_at=NOW)

    return put


@pytest.fixture
def logs():
    return {"attempt-1": "connecting\nno such table\n"}


@pytest.fixture
def senders(vault, logs):
    async def log_tail(attempt):
        return logs[attempt]

    def make(on_cluster=False, **settings):
        return make_senders(
            Settings(**settings), renderer=Renderer(), vault=vault, log_tail=log_tail, on_cluster=on_cluster
        )

    return make


@pytest.fixture
def certificate(tmp_path):
    return Certificate(tmp_path)
