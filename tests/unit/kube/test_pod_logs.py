"""A Pod's log is read no faster than it is stored, from a server that answers as the kubelet does."""

import asyncio
from types import SimpleNamespace

import pytest
from aiohttp import web
from kubernetes.aio.client.configuration import Configuration

from tests.servers.background import Certificate
from tradewind.kube.client import Kube
from tradewind.kube.pods import logs

LINES = [b"%d %s\n" % (number, b"x" * 1000) for number in range(8000)]


class SlowLog:
    """It has room for one read each time that it is asked."""

    def __init__(self):
        self.reads, self.gaps, self.has_room = [], [], True
        self.reads_without_room = 0
        self.seconds_for_room = lambda: 0.001

    async def room(self):
        await asyncio.sleep(self.seconds_for_room())
        self.has_room = True

    def write(self, data, cursor):
        self.reads.append(data)
        self.reads_without_room += not self.has_room
        self.has_room = False

    def mark_gap(self, cause):
        self.gaps.append(cause)

    async def close(self):
        pass


@pytest.fixture
async def kube(tmp_path):
    async def log(request):
        """Only the stream that follows has the lines, as when the kubelet rotates the log meanwhile."""
        stamped = (b"2027-01-01T00:00:00.%09dZ %s" % each for each in enumerate(LINES))
        return web.Response(body=b"".join(stamped) if "follow" in request.query else b"")

    certificate, server = Certificate(tmp_path), web.ServerRunner(web.Server(log))
    await server.setup()
    await web.TCPSite(server, "127.0.0.1", 0, ssl_context=certificate.server_context).start()
    kube = Kube(Configuration(host=f"https://127.0.0.1:{server.addresses[0][1]}", ssl_ca_cert=str(certificate.ca_file)))
    yield kube
    await kube.close()
    await server.cleanup()


async def copy(kube, writer):
    """The Pod ends as soon as its log is followed."""
    started, ended = asyncio.Event(), asyncio.Event()
    started.set()
    pod = {"metadata": {"namespace": "n", "name": "p"}, "spec": {}, "status": {}}
    outcome = SimpleNamespace(started_at=True, exit_code=1)
    progress = SimpleNamespace(
        name="p", pod=pod, started_or_ended=started, ended=ended, log_attached=ended, node_lost=False, outcome=outcome
    )
    await logs.keep_log(kube, progress, SimpleNamespace(open_log=lambda name: writer), None)


async def test_each_read_waits_for_room(kube):
    await copy(kube, writer := SlowLog())
    assert (len(writer.reads) > 1, writer.reads_without_room) == (True, 0)


async def test_a_stream_that_is_behind_is_read_out_after_its_pod_has_ended(kube, monkeypatch):
    monkeypatch.setattr(logs, "_FOLLOW_END_SECONDS", 1)
    writer = SlowLog()
    writer.seconds_for_room = lambda: 2.5 if len(writer.reads) == 1 else 0
    await copy(kube, writer)
    assert (b"".join(writer.reads).splitlines(keepends=True), writer.gaps) == (LINES, [])
