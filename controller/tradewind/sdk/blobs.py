"""Moves a blob's pieces between a task and the store: directly where it can, and else through the controller."""

from __future__ import annotations

import hashlib
import io
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from tradewind.sdk.errors import TaskApiError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tradewind.sdk.client import Client

BLOB_LIMIT = 100 * 2**30
DAMAGED = "the stored data is damaged: piece {number} of {blob} is missing or has changed; clear the task that made it"
SIGNED_AT_A_TIME = 32
_OVERLAP = 16 * 1024  # of the piece before, so that the controller finds a secret that is cut in two
_AT_ONCE = 3
_BUCKET_SECONDS = 30
_CONNECT_SECONDS = 5


class _Transfer:
    def __init__(self, client: Client, method: str, about: dict[str, Any], **name: str) -> None:
        self._client, self._method, self._name, self.about = client, method, name, about
        self._addresses = dict(enumerate(about["addresses"]))
        self._is_direct, self._lock, self._own = bool(self._addresses), threading.Lock(), threading.local()
        self._connections: list[Any] = []
        self._threads = ThreadPoolExecutor(_AT_ONCE)
        self.submit = self._threads.submit

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for connection in self._connections:
            connection.close()

    def directly(self, number: int, data: Any = None) -> bytes | None:
        """None if that fails, as under a NetworkPolicy. The controller then does it, or says why it cannot be done."""
        from http.client import HTTPException

        for _ in range(2):  # the bucket may have closed a kept connection, or the address may have expired
            if not (address := self._address(number)):
                break
            with suppress(OSError, HTTPException):
                return self._on_disk(Path(address), data) if address.startswith("/") else self._in_bucket(address, data)
            self._own.connection = None
        self._is_direct = False
        return None

    def relayed(self, operation: str, number: int, data: bytes = b"", **more: int) -> bytes:
        query = urlencode({**self._name, "number": number, **more})
        return self._client.send(f"{operation}?{query}", data, patience=self.about["patience"])

    def _address(self, number: int) -> str | None:
        with self._lock:
            if self._is_direct and number not in self._addresses:
                with suppress(TaskApiError):
                    answer = self._client.call("sign-pieces", **self._name, first=number)
                    self._addresses.update(enumerate(answer["addresses"], number))
            return self._addresses.pop(number, None) if self._is_direct else None

    def _on_disk(self, path: Path, data: Any) -> bytes:
        if self._method == "GET":
            return path.read_bytes()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return b""

    def _in_bucket(self, address: str, data: Any) -> bytes:
        from http.client import HTTPConnection, HTTPSConnection

        url = urlsplit(address)
        if not (connection := getattr(self._own, "connection", None)):
            connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
            self._connections.append(connection := connect(url.netloc, timeout=_CONNECT_SECONDS))
            connection.connect()
            connection.sock.settimeout(_BUCKET_SECONDS)
            self._own.connection = connection
        # Azure demands this header, and the others ignore it.
        connection.request(self._method, f"{url.path}?{url.query}", data, {"x-ms-blob-type": "BlockBlob"})
        response = connection.getresponse()
        body: bytes = response.read()
        if response.status >= 300:
            raise OSError(response.status)
        return body


class Writer(io.RawIOBase):
    """A file that becomes a blob with `finish`."""

    def __init__(self, client: Client) -> None:
        about = client.call("begin-blob")
        self._client, self._transfer = client, _Transfer(client, "PUT", about, upload=about["upload"])
        self._piece_size, self.is_sealed = about["piece_size"], about["sealed"]
        # The controller looks for secrets in a sealed blob, and a folder is faster than any compression.
        self.compresses = not self.is_sealed and not "".join(about["addresses"][:1]).startswith("/")
        self._piece, self._before, self._size = bytearray(), b"", 0
        self._sending: deque[Future[str]] = deque()
        self._sums: list[str] = []
        self._secrets: set[str] = set()

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._size

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B") if len(data) else memoryview(b"")
        size = len(rest)
        self._size += size
        if self._size > BLOB_LIMIT:
            raise ValueError("it is past the limit of 100 GiB for a result or a task's outputs")
        while rest:
            room = self._piece_size - len(self._piece)
            self._piece += rest[:room]
            rest = rest[room:]
            if len(self._piece) == self._piece_size:
                self._send()
        return size

    def finish(self) -> str:
        """Returns its digest."""
        if self._piece:
            self._send()
        self._sums += [each.result() for each in self._sending]
        about = {"upload": self._transfer.about["upload"], "size": self._size, "sums": self._sums}
        return str(self._client.call("end-blob", **about, secrets=sorted(self._secrets))["digest"])

    def close(self) -> None:
        if hasattr(self, "_transfer"):
            self._transfer.close()
        super().close()

    def _send(self) -> None:
        if len(self._sending) >= _AT_ONCE:
            self._sums.append(self._sending.popleft().result())
        piece, self._piece = self._piece, bytearray()
        self._sending.append(
            self._transfer.submit(self._put, len(self._sums) + len(self._sending), piece, self._before)
        )
        self._before = bytes(piece[-_OVERLAP:]) if self.is_sealed else b""

    def _put(self, number: int, piece: bytearray, before: bytes) -> str:
        import json

        if self._transfer.directly(number, piece) is None:
            answer = self._transfer.relayed("put-piece", number, before + piece, overlap=len(before))
            self._secrets.update(json.loads(answer)["secrets"])
        return hashlib.sha256(piece).hexdigest()


class Reader:
    """Checks each piece against its digest. It is fastest when read from start to end."""

    def __init__(self, client: Client, digest: str) -> None:
        about = client.call("open-blob", digest=digest)
        self._transfer = _Transfer(client, "GET", about, digest=digest)
        self._piece_size, self._sums, self.size = about["piece_size"], about["sums"], about["size"]
        self._coming: dict[int, Future[bytes]] = {}
        self.close: Callable[[], None] = self._transfer.close

    def chunks(self, offset: int, size: int) -> Iterator[memoryview]:
        step, last = self._piece_size, (offset + size - 1) // self._piece_size
        for number in range(offset // step, last + 1) if size else ():
            ahead = range(number, min(number + _AT_ONCE, last) + 1)
            self._coming = {it: self._coming.get(it) or self._transfer.submit(self._get, it) for it in ahead}
            start = number * step
            yield memoryview(self._coming[number].result())[max(0, offset - start) : offset + size - start]

    def read(self, offset: int, size: int) -> memoryview:
        """Into memory that is aligned for any array, and that may be written."""
        import mmap

        if size < self._piece_size:  # a process may have only so many maps
            return memoryview(bytearray().join(self.chunks(offset, size)))
        whole = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
        for chunk in self.chunks(offset, size):
            whole.write(chunk)
        return memoryview(whole)

    def _get(self, number: int) -> bytes:
        piece = self._transfer.directly(number)
        if piece is None or hashlib.sha256(piece).hexdigest() != self._sums[number]:
            return self._transfer.relayed("get-piece", number)  # which the controller checks
        return piece
