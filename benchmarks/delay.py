"""A relay on loopback, in a process of its own, that makes a database seem far away."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import get_context
from queue import SimpleQueue
from urllib.parse import urlsplit


@contextmanager
def delayed(url: str, round_trip: float) -> Iterator[str]:
    """The URL of the same database, with so many seconds added to each round trip."""
    target = urlsplit(url)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        relay = get_context("spawn").Process(target=_serve, args=(listener, target.port, round_trip / 2))
        relay.start()
        try:
            yield url.replace(f":{target.port}/", f":{listener.getsockname()[1]}/")
        finally:
            relay.kill()


def _serve(listener: socket.socket, port: int, delay: float) -> None:
    while True:
        near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
        for source, sink in ((near, far), (far, near)):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            in_flight: SimpleQueue[tuple[float, bytes]] = SimpleQueue()
            threading.Thread(target=_receive, args=(source, in_flight, delay)).start()
            threading.Thread(target=_send, args=(sink, in_flight)).start()


def _receive(source: socket.socket, in_flight: SimpleQueue[tuple[float, bytes]], delay: float) -> None:
    with suppress(OSError):
        while data := source.recv(2**16):
            in_flight.put((time.monotonic() + delay, data))
    in_flight.put((0, b""))


def _send(sink: socket.socket, in_flight: SimpleQueue[tuple[float, bytes]]) -> None:
    with suppress(OSError):
        for due, data in iter(in_flight.get, (0, b"")):
            time.sleep(max(0, due - time.monotonic()))
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
