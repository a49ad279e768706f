"""`tradewind ui`."""

import os
from contextlib import suppress
from typing import Annotated

import typer

from tradewind.cli.failures import BadInput
from tradewind.cli.output import eprint
from tradewind.cli.target import route_finder


def ui(
    ctx: typer.Context,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On loopback. Default: any that is free.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the link in a browser.")] = True,
) -> None:
    """Open the web pages, signed in, and serve them to this machine until Ctrl-C."""
    import threading
    import webbrowser

    from tradewind.cli.remote.api import Api
    from tradewind.cli.remote.forwarder import Forwarder

    find_route = route_finder(ctx)
    route = find_route()
    api = Api(lambda: route)
    api.get("dags", limit=1)  # what is wrong is better said here than in a browser
    try:
        forwarder = Forwarder(port, route, find_route)
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise BadInput(f"cannot listen on port {port}: {cause}; choose another --port, or leave it out") from None
    with forwarder, suppress(KeyboardInterrupt):
        eprint(f"The pages of {api.where} are at this link, until Ctrl-C:")
        print(forwarder.link(), flush=True)
        if browser:  # some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=[forwarder.link(single_use=True)], daemon=True).start()
        forwarder.serve_forever()
