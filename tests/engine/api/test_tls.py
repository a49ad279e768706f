"""The API's certificate, and the SDK that verifies it."""

import asyncio
import ssl

import pytest
from starlette.responses import JSONResponse

from tests.engine.api.served import replica_tls, running, served
from tradewind.kube import certificates
from tradewind.sdk import TaskApiError, client


@pytest.fixture
def ask(tmp_path, monkeypatch):
    """Call a server as a task in a Pod does, given an authority."""
    (tmp_path / "token").write_text("token")
    monkeypatch.setattr(client, "_FIRST_CONTACT_SECONDS", 0)

    async def ask(server, authority):
        monkeypatch.setenv(client.AUTHORITY_VARIABLE, authority)
        task = client.Client(server.address.replace("127.0.0.1", "localhost"), str(tmp_path / "token"))
        return await asyncio.to_thread(task.variable, "key")

    return ask


def answering(tls):
    return served(JSONResponse({"value": "answered"}), tls)


def write(folder, authority_key, host="localhost"):
    chain, key = certificates.issue(authority_key, [host])
    for name, text in {"ca.crt": certificates.authority(authority_key), "tls.crt": chain, "tls.key": key}.items():
        (folder / name).write_text(text)
    return chain


async def presented(server):
    return await asyncio.to_thread(ssl.get_server_certificate, ("127.0.0.1", int(server.address.partition(":")[2])))


async def test_a_task_trusts_every_replica_of_its_install_and_no_other_server(ask):
    launcher, successor, stranger = await replica_tls(), await replica_tls(), await replica_tls("another key")
    async with answering(successor) as server:
        assert await ask(server, launcher.authority) == "answered"
    for tls, refusal in ((stranger, "CERTIFICATE_VERIFY_FAILED"), (None, "SSL")):
        async with answering(tls) as server:
            with pytest.raises(TaskApiError, match=refusal):
                await ask(server, launcher.authority)
    assert [tls.is_trusted_by(launcher.authority) for tls in (successor, stranger)] == [True, False]
    assert not successor.is_trusted_by("")


async def test_a_task_checks_the_servers_name(ask, tmp_path):
    write(tmp_path, certificates.new_key(), host="elsewhere.example")
    tls = await replica_tls(tls_folder=tmp_path)
    async with answering(tls) as server:
        with pytest.raises(TaskApiError, match="Hostname mismatch"):
            await ask(server, tls.authority)


async def test_the_certificate_is_renewed_under_running_tasks(ask, monkeypatch):
    monkeypatch.setattr("tradewind.kube.tls._RENEW_SECONDS", 0.01)
    tls = await replica_tls()
    authority, changed = tls.authority, tls.authority_changed
    async with answering(tls) as server:
        first = await presented(server)
        async with running(tls.serve()), asyncio.timeout(60):
            while await presented(server) == first:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        assert await ask(server, authority) == "answered"
    assert not changed.is_set()


async def test_a_folder_is_read_again_and_a_broken_one_leaves_the_last_certificate(ask, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("tradewind.kube.tls._READ_FOLDER_SECONDS", 0.01)
    first = write(tmp_path, key := certificates.new_key())
    tls = await replica_tls(tls_folder=tmp_path)
    async with answering(tls) as server, running(tls.serve()), asyncio.timeout(60):
        write(tmp_path, key)
        (tmp_path / "tls.key").write_text(certificates.new_key())
        while "cannot renew" not in caplog.text:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        assert await presented(server) == first

        changed, second = tls.authority_changed, write(tmp_path, certificates.new_key())
        await changed.wait()
        assert await presented(server) == second
        assert await ask(server, tls.authority) == "answered"


async def test_a_certificate_that_its_authority_has_not_signed_is_refused_at_the_start(tmp_path):
    write(tmp_path, certificates.new_key())
    (tmp_path / "ca.crt").write_text(certificates.authority(certificates.new_key()))
    with pytest.raises(OSError, match=r"ca\.crt .* has not signed tls\.crt"):
        await replica_tls(tls_folder=tmp_path)
