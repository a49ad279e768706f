"""Records what anyone who may watch a namespace would see."""

import contextlib
import threading

import urllib3

from tests.servers import devcluster


@contextlib.contextmanager
def recording(api, kinds):
    """A list that grows by each watch event of these kinds, as a line of JSON."""
    endpoint, lines = devcluster.endpoint(), []
    http = urllib3.PoolManager(ssl_context=endpoint.tls, headers=endpoint.headers, retries=False, maxsize=len(kinds))
    # Version 0, since with an old etcd a watch from the very latest state times out on a kind that is quiet.
    urls = [f"{endpoint.server}{api.path(kind)}?watch=1&resourceVersion=0" for kind in kinds]
    watches = [http.request("GET", url, preload_content=False) for url in urls]

    def read(watch):
        with contextlib.suppress(urllib3.exceptions.HTTPError):  # the shutdown below
            for line in watch:
                lines.append(line)

    readers = [threading.Thread(target=read, args=(watch,), daemon=True) for watch in watches]
    for reader in readers:
        reader.start()
    yield lines
    ended = [kind for kind, reader in zip(kinds, readers, strict=True) if not reader.is_alive()]
    assert not ended, "a watch ended early, so the record is not whole"
    for watch in watches:
        watch.shutdown()
