"""What `tradewind ui` lets through."""

import asyncio
import threading
from types import SimpleNamespace

import pytest

from tests.engine.api.served import dag
from tests.engine.web.visitor import Visitor
from tradewind.cli.remote.forwarder import Forwarder
from tradewind.cli.remote.link import Link, Route


@pytest.fixture
async def forwarder(visitor):
    """Its first token has expired."""

    def route(token):
        return Route(Link(visitor.origin, "start it"), "", token, "default", "the test")

    with Forwarder(0, route("expired"), lambda: route("root")) as forwarder:
        threading.Thread(target=forwarder.serve_forever, args=[0.01]).start()
        yield forwarder
        await asyncio.to_thread(forwarder.shutdown)


@pytest.fixture
def near(forwarder, api):
    return Visitor(SimpleNamespace(http=api.http, address=f"127.0.0.1:{forwarder.server_port}"))


async def test_only_the_browser_that_opened_the_link_is_served(forwarder, near):
    once = forwarder.link(single_use=True).removeprefix(near.origin)
    cookie = (await near.get(once)).headers["Set-Cookie"].partition(";")[0]
    for spent in (once, "/?key=wrong", "/"):
        assert "Set-Cookie" not in (await near.get(spent)).headers
    assert (await near.get("dags")).status == 401
    seen = await near.get("dags", headers={"Cookie": cookie})
    assert (seen.status, seen.headers["Content-Type"]) == (200, "text/html; charset=utf-8")
    assert "Content-Security-Policy" in seen.headers


async def test_the_cookie_is_kept_to_a_path_that_only_the_link_reveals(forwarder, near):
    opened = await near.get(forwarder.link().removeprefix(near.origin))
    root = opened.headers["Location"].removesuffix("/default/dags")
    assert f"Path={root};" in opened.headers["Set-Cookie"]
    seen = await near.get(opened.headers["Location"], headers={"Cookie": forwarder.cookie})
    assert {link.startswith(f"{root}/") for link in seen.links} == {True}
    for path in ("/", "/?key=wrong", "/ui/", "dags"):
        assert root not in repr(await near.get(path))


async def test_nothing_but_the_pages_own_requests_gets_the_users_credentials(forwarder, near, backend):
    await backend.apply(dag("etl"))
    signed = {"Cookie": forwarder.cookie}
    for path in ("/api/v1/namespaces/default/dags", "/ui/../openapi.json", "/ui/%2e%2E/openapi.json"):
        assert (await near.get(path, headers=signed)).html == "No page has this address.\n"
    for site, status in (("same-site", 403), ("same-origin", 303)):
        assert (await near.post("dags/etl/pause", headers=signed | {"Sec-Fetch-Site": site})).status == status


@pytest.mark.parametrize("path", ["/", "/?key=wrong", "/elsewhere", "/ui/default/dags"])
async def test_a_body_that_is_not_read_is_never_taken_for_the_next_request(forwarder, path):
    """A browser would follow it with a request of its own, and so lend it the cookie."""
    reader, writer = await asyncio.open_connection(*forwarder.server_address)
    body = "GET / HTTP/1.1\r\nConnection: close\r\n\r\n"
    writer.write(f"POST {path} HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
    assert (await reader.read()).count(b"HTTP/1.1 ") == 1
    writer.close()
