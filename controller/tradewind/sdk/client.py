"""The task API's client. Every request may be repeated, which is how a task rides out a change of leader."""

from __future__ import annotations

import json
import os
import socket
import sys
import time

from tradewind.sdk.backend import Backend
from tradewind.sdk.bootstrap import tls_context
from tradewind.sdk.context import build_context
from tradewind.sdk.encoding import to_json
from tradewind.sdk.errors import TaskApiError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ADDRESS_VARIABLE = "TRADEWIND_TASK_API"  # HOST:PORT
AUTHORITY_VARIABLE = "TRADEWIND_TASK_API_CA"  # in PEM
TOKEN_FILE_VARIABLE = "TRADEWIND_TASK_TOKEN_FILE"
PREFIX = "/task/v1"
RESULT_LIMIT = 2**20

_REQUEST_LIMIT = 8 * 2**20
_FIRST_CONTACT_SECONDS = 600
_CONNECT_SECONDS = 3
_ANSWER_SECONDS = 30
_QUIET_SECONDS = 10


class Client(Backend):
    def __init__(self, address: str, token_file: str) -> None:
        self._address, self._token_file = address, token_file
        self._is_local = address.startswith("127.0.0.1:")
        self._tls = None if self._is_local else tls_context(os.environ.get(AUTHORITY_VARIABLE))
        self._patience: float = _FIRST_CONTACT_SECONDS
        self._briefing: dict[str, Any] | None = None
        self._context: dict[str, Any] | None = None

    @classmethod
    def from_environment(cls) -> Client | None:
        address = os.environ.get(ADDRESS_VARIABLE)
        return cls(address, os.environ[TOKEN_FILE_VARIABLE]) if address else None

    def briefing(self) -> dict[str, Any]:
        """What to run, with its arguments and its context."""
        if self._briefing is None:
            self._briefing = self.call("briefing")
        return self._briefing

    def context(self) -> dict[str, Any]:
        if self._context is None:
            self._context = build_context(self.briefing()["context"])
        return self._context

    def variable(self, key: str) -> str | None:
        text: str | None = self.call("variable", key=key)["value"]
        return text

    def connection(self, conn_id: str) -> dict[str, Any] | None:
        found: dict[str, Any] | None = self.call("connection", conn_id=conn_id)["value"]
        return found

    def push(self, key: str, value: Any) -> None:
        self.call("push", key=key, value=result_as_json(value, f"the result {key}"))

    def pull(
        self, task_ids: str | list[str] | None, key: str, map_indexes: int | list[int] | None, default: Any
    ) -> Any:
        answer = self.call("pull", task_ids=task_ids, key=key, map_indexes=map_indexes, default=default is not None)
        return answer.get("value", default)

    def call(self, operation: str, **arguments: Any) -> dict[str, Any]:
        """Raises `TaskApiError`. Once the controller has answered, it is waited for without end, so no work is lost."""
        body = to_json(arguments, "the request").encode()
        if len(body) > _REQUEST_LIMIT:  # the controller would hang up, which looks like a failover
            raise TaskApiError(f"the request takes {len(body):,} bytes and the limit is 8 MiB")
        began, pause, told = time.monotonic(), 0.05, False
        trouble = f"the controller at {self._address} does not answer"
        while True:
            try:
                status, answer = self._post(operation, body)
            except (OSError, ValueError) as error:
                if self._is_local:  # no other process takes over from one on this machine
                    raise TaskApiError(f"{trouble}: {error}") from None
                status, answer = 503, {"detail": str(error)}
            if status == 200:
                self._patience = float("inf")
                return answer
            if status != 503:
                raise TaskApiError(answer["detail"])
            waited = time.monotonic() - began
            if waited >= self._patience:
                raise TaskApiError(f"{trouble}: {answer['detail']}")
            if waited >= _QUIET_SECONDS and not told:
                print(f"[tradewind: {trouble} ({answer['detail']}); still trying]", file=sys.stderr, flush=True)
                told = True
            time.sleep(pause)
            pause = min(2 * pause, 2)

    def _post(self, operation: str, body: bytes) -> tuple[int, dict[str, Any]]:
        """By hand, since importing `http.client` would take longer than all the rest of a task's start."""
        with open(self._token_file) as file:  # noqa: PTH123  # the kubelet renews it
            token = file.read()
        head = (
            f"POST {PREFIX}/{operation} HTTP/1.1\r\nHost: {self._address}\r\nAuthorization: Bearer {token}\r\n"
            f"Connection: close\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        host, _, port = self._address.rpartition(":")
        plain = socket.create_connection((host := host.strip("[]"), int(port)), _CONNECT_SECONDS)
        plain.settimeout(_ANSWER_SECONDS)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # the request follows the handshake's last part
        with self._tls.wrap_socket(plain, server_hostname=host) if self._tls else plain as connection:
            connection.sendall(head.encode() + body)
            with connection.makefile("rb") as stream:
                response = stream.read()
        if not response:
            raise ConnectionResetError("it closed the connection")
        return int(response[9:12]), json.loads(response.partition(b"\r\n\r\n")[2])


def result_as_json(value: Any, what: str) -> str:
    """Raises `ValueError`."""
    text = to_json(value, what)
    if (size := len(text.encode())) > RESULT_LIMIT:
        raise ValueError(f"{what} takes {size:,} bytes and the limit is 1 MiB; store the data and pass its address")
    return text
