"""Opens the pages of an install as a user does."""

import subprocess
from contextlib import contextmanager

import requests

from tests.cluster.release import COMMAND_LINE
from tests.servers import devcluster


@contextmanager
def pages(cluster, kubeconfig):
    """A browser's session that has opened the link, and where that led."""
    command = (*COMMAND_LINE, "ui", "--no-browser", "--namespace", cluster.namespace)
    environment = devcluster.environment() | {"KUBECONFIG": str(kubeconfig)}
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment, cwd=devcluster.FOLDER) as ui,
        requests.Session() as web,
    ):
        try:
            web.trust_env = False
            web.headers.update({"Sec-Fetch-Site": "same-origin", "X-Tradewind-Refresh": "true"})
            yield web, web.get(ui.stdout.readline().strip()).url
        finally:
            ui.terminate()
