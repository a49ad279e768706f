"""The controller's connection, set up as the chart sets it up, to a real Postgres."""

import pytest
from sqlalchemy import text

from tests.servers.postgres import Postgres
from tests.unit.chart.objects import EXTERNAL, controller_pod
from tradewind.kube.certificates import self_signed
from tradewind.store.database import Database, StoreError

OURS, ANOTHER = self_signed("localhost"), self_signed("localhost")


@pytest.fixture(scope="module")
def secured(postgres):
    with Postgres() as server:
        server.offer_tls(*OURS)
        yield server


@pytest.fixture
def is_encrypted(monkeypatch, tmp_path):
    """Connects with the Pod's variables. `trusted` stands for what its Secret holds."""

    async def connect(objects, server, trusted=None, host="localhost"):
        container = controller_pod(objects)["containers"][0]
        variables = {each["name"]: each["value"] for each in container["env"] if each["name"].startswith("PG")}
        if trusted:
            (mount,) = (each for each in container["volumeMounts"] if each["name"] == "database-ca")
            (volume,) = (each for each in controller_pod(objects)["volumes"] if each["name"] == mount["name"])
            (tmp_path / volume["secret"]["items"][0]["path"]).write_text(trusted[0])
            variables["PGSSLROOTCERT"] = variables["PGSSLROOTCERT"].replace(mount["mountPath"], str(tmp_path))
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        database = Database.at(f"{server.url().replace(server.host, host)}?hostaddr={server.host}")
        try:
            async with database.connection() as connection:
                return await connection.scalar(text("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"))
        finally:
            await database.close()

    return connect


def external(chart, **values):
    return chart.render(**EXTERNAL | {"externalDatabase": EXTERNAL["externalDatabase"] | values})


@pytest.mark.parametrize("bundled", [True, False])
async def test_only_the_right_server_is_spoken_to(chart, defaults, is_encrypted, secured, postgres, bundled):
    objects = defaults if bundled else external(chart, caSecret="authority")
    assert await is_encrypted(objects, secured, OURS)
    with pytest.raises(StoreError, match="certificate verify failed"):
        await is_encrypted(objects, secured, ANOTHER)
    with pytest.raises(StoreError, match="does not match host name"):
        await is_encrypted(objects, secured, OURS, host="elsewhere")
    with pytest.raises(StoreError, match="does not support SSL"):
        await is_encrypted(objects, postgres, OURS)


async def test_an_unknown_authority_or_no_tls_is_taken_only_by_choice(chart, is_encrypted, secured, postgres):
    assert await is_encrypted(external(chart, sslMode="require"), secured)
    assert await is_encrypted(external(chart, sslMode="disable"), postgres) is False
    with pytest.raises(StoreError, match="certificate"):
        await is_encrypted(external(chart), secured)
