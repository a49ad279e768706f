"""A controller that freezes after it has checked its lease, just before it sends its first Pod."""

import asyncio
import os
import signal

from tradewind.cli.controller import controller
from tradewind.kube.client import Kube

send = Kube._send


async def freeze_then_send(kube, method, path, *rest):
    if method != "POST" or not path.endswith("/pods"):
        return await send(kube, method, path, *rest)
    Kube._send = send
    os.kill(os.getpid(), signal.SIGSTOP)
    sending = asyncio.ensure_future(send(kube, method, path, *rest))
    sending.add_done_callback(lambda sent: print(sent.result().status, flush=True))
    return await asyncio.shield(sending)


Kube._send = freeze_then_send
controller()
