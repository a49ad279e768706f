"""Chooses the server: one that is named, else a `tradewind up` in this folder, else the kubeconfig's."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from tradewind.cli.failures import BadInput, Unavailable
from tradewind.cli.remote.link import Link, Route, checked_name, is_loopback

SERVER_FILE = Path(".tradewind/server.json")


def choose(*, server: str | None, context: str | None, namespace: str | None) -> Callable[[], Route]:
    """Returns a function that makes a fresh route at each call, always to the same server and namespace."""
    if namespace is not None:
        checked_name(namespace, "a namespace")
    if url := server or os.environ.get("TRADEWIND_SERVER"):
        return lambda: _named(url, namespace or "default")
    if context is None and running_here():
        return lambda: _local(namespace or "default")
    from tradewind.cli.remote.cluster import route_through_cluster
    from tradewind.cli.remote.kubeconfig import read_context

    chosen = read_context(context)  # a later `kubectl config use-context` must not move a command that is running
    return lambda: route_through_cluster(chosen.name, namespace or chosen.namespace)


def _named(url: str, namespace: str) -> Route:
    """A kubeconfig's token is never sent here: it would give this server the user's rights in the cluster."""
    if not url.startswith(("http://", "https://")):
        raise BadInput(f"the server {url!r} is not a URL; write it as https://HOST:PORT")
    if not (token := os.environ.get("TRADEWIND_TOKEN", "").strip()):
        raise BadInput(f"{url} needs a token; put it in TRADEWIND_TOKEN")
    return Route(Link(url, "check --server or TRADEWIND_SERVER"), "", token, namespace, url)


def _local(namespace: str) -> Route:
    if (running := running_here()) is None:
        raise Unavailable("`tradewind up` has stopped; start it again")
    url, token = running
    return Route(Link(url, "restart `tradewind up`"), "", token, namespace, "`tradewind up`")


def running_here() -> tuple[str, str] | None:
    """The URL and token of this folder's `tradewind up`. Loopback only, or a cloned file could redirect commands."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        server = json.loads(SERVER_FILE.read_bytes())
        os.kill(server["pid"], 0)
        if is_loopback(urlsplit(server["url"]).hostname or ""):
            return server["url"], server["token"]
    return None
