import pytest

from tests.engine.api.served import Backend, Grants, running, served
from tradewind.api.app import create_app
from tradewind.engine.engine import Engine
from tradewind.local.processes import ProcessRunner
from tradewind.settings import Settings
from tradewind.store.database import Database
from tradewind.store.schema import create_disposable
from tradewind.vault.keyring import KeyRing, generate_key


@pytest.fixture
def store_url(tmp_path):
    return f"sqlite:///{tmp_path}/store.db"


@pytest.fixture
async def backend(store_url, tmp_path):
    database = Database.at(store_url)
    await create_disposable(database)
    runner = ProcessRunner(tmp_path, lambda: engine)
    engine = Engine(database, runner, Settings(), KeyRing(generate_key()), on_change=lambda _: None)
    await engine.start([])
    async with running(engine.serve()):
        yield Backend(database, engine, tmp_path)
    await database.close()


@pytest.fixture
def grants():
    return Grants()


@pytest.fixture
async def api(backend, grants):
    async with served(create_app(backend, grants)) as client:
        yield client
