"""Sends a notification as an HTTP POST, to addresses that the guard allows."""

import os
import re
import socket
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
from yarl import URL

from tradewind.notify.destinations import DestinationRenderer
from tradewind.notify.guard import SETTING, AddressGuard
from tradewind.notify.notice import Notification
from tradewind.notify.outbox import Undeliverable
from tradewind.notify.payloads import json_payload, slack_payload
from tradewind.notify.text import one_line
from tradewind.notify.wording import Install
from tradewind.templating.outputs import TemplateError, Text

_TIMEOUT = aiohttp.ClientTimeout(total=20, connect=10)
_ANSWER_BYTES = 200
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_OWN_HEADERS = frozenset({"content-length", "transfer-encoding", "idempotency-key"})


class WebhookSender:
    def __init__(self, guard: AddressGuard, destinations: DestinationRenderer, install: Install | None) -> None:
        self._guard, self._destinations, self._install = guard, destinations, install

    async def send(self, notification: Notification) -> None:
        destination = notification.destination
        header_fields = {name: f"webhook.headers.{name}" for name in destination.headers}
        sources = {"webhook.url": destination.url} | {header_fields[n]: t for n, t in destination.headers.items()}
        try:
            texts = await self._destinations.render(notification, sources)
        except TemplateError as error:
            raise Undeliverable(str(error)) from None
        url = _parse_url(texts["webhook.url"].value)
        headers = _checked({name: texts[field] for name, field in header_fields.items()})
        is_slack = destination.format == "slack"
        # A path is never shown: it is often the credential, even when it is written out in the DAG.
        label = "the webhook" if texts["webhook.url"].sensitive else f"the webhook at {url.host_port_subcomponent}"
        await self._post(
            url,
            headers | {"Idempotency-Key": notification.id},
            slack_payload(notification, self._install) if is_slack else json_payload(notification),
            label=label,
            may_quote=not any(text.sensitive for text in texts.values()),
        )

    async def _post(self, url: URL, headers: dict[str, str], body: Any, *, label: str, may_quote: bool) -> None:
        verdicts: list[bool] = []

        def guarded_socket(address: aiohttp.AddrInfoType) -> socket.socket:
            # Called with the very address that is connected to next, so DNS cannot change its answer in between.
            family, kind, protocol, _, (host, *_) = address
            verdicts.append(self._guard.allows(host))
            if not verdicts[-1]:
                raise PermissionError
            return socket.socket(family, kind, protocol)

        try:
            async with (
                aiohttp.ClientSession(
                    connector=aiohttp.TCPConnector(socket_factory=guarded_socket),
                    headers={"User-Agent": "tradewind", "Accept-Encoding": "identity"},
                    timeout=_TIMEOUT,
                    trust_env=False,
                    auto_decompress=False,
                ) as session,
                session.post(url, json=body, headers=headers, allow_redirects=False) as response,
            ):
                if not 200 <= response.status < 300:
                    answer = await response.content.read(_ANSWER_BYTES) if may_quote else b""
                    raise _refusal(label, response, one_line(answer.decode(errors="replace")))
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            if verdicts and not any(verdicts):
                message = f"{label} has an address that is not public; to allow it, add its network to {SETTING}"
                raise Undeliverable(message, permanent=True) from None
            raise Undeliverable(f"{label} {_trouble(error)}") from None


def _parse_url(text: str) -> URL:
    try:
        url = URL(text.strip())
        if url.scheme in ("http", "https") and url.host:
            return url
    except ValueError:
        pass
    raise Undeliverable("webhook.url is not a URL; write it as https://host/path")


def _checked(headers: Mapping[str, Text]) -> dict[str, str]:
    values = {name: text.value.strip() for name, text in headers.items()}
    for name, value in values.items():
        if not _HEADER_NAME.fullmatch(name) or name.lower() in _OWN_HEADERS:
            raise Undeliverable(f"webhook.headers: a DAG cannot set the header '{one_line(name, 80)}'", permanent=True)
        if not value.isprintable():
            raise Undeliverable(f"webhook.headers.{name}: the value must be one line, with no control characters")
    return values


def _refusal(label: str, response: aiohttp.ClientResponse, answer: str) -> Undeliverable:
    status = response.status
    if 300 <= status < 400:
        return Undeliverable(f"{label} answered {status}; redirects are not followed, so use the final URL", True)
    return Undeliverable(
        f"{label} answered {status}" + (f": {answer}" if answer else ""),
        permanent=status < 500 and status not in (408, 429),
        retry_after=_retry_after(response.headers.get("Retry-After", "")),
    )


def _retry_after(header: str) -> timedelta:
    try:
        return timedelta(seconds=int(header)) if header.isdigit() else parsedate_to_datetime(header) - datetime.now(UTC)
    except (ValueError, TypeError, OverflowError):
        return timedelta()


def _trouble(error: Exception) -> str:
    """In words of our own, since aiohttp's quote the URL."""
    match error:
        case TimeoutError():
            return "did not answer in time"
        case aiohttp.ClientConnectorDNSError():
            return "has a host name that does not resolve"
        case aiohttp.ClientConnectorCertificateError():
            return "has a certificate that cannot be verified"
        case aiohttp.ClientSSLError():
            return "failed the TLS handshake"
        case OSError(errno=int(number)):
            return f"cannot be reached: {os.strerror(number)}"
        case ValueError():
            return "cannot be called; check its URL, which must have no login if there is an Authorization header"
    return f"gave no valid answer ({type(error).__name__})"
