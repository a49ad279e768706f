"""The addresses under which the pages are served. The command line reads this module too, so it stays light."""

import hashlib
import re

ROOT = "/ui"
SIGN_IN = f"{ROOT}/_/sign-in"  # no namespace is called `_`
# HTML under another name, for `tradewind ui`: the API server's proxy rewrites the links of what it knows as HTML.
SEALED_HTML = "application/vnd.tradewind.page"
_PRIVATE_ROOT = re.compile(ROOT + r"/~[0-9a-f]{32}(?=/)")


def private_root(secret: str) -> str:
    """The pages are also served under this, as the path of a cookie that holds `secret`.

    A browser sends a cookie to every port of its host, and anyone on this machine can listen on one. They would have to
    know this path to be sent it.
    """
    return f"{ROOT}/~{hashlib.sha256(f'root of the pages {secret}'.encode()).hexdigest()[:32]}"


def root_of(address: str) -> str:
    found = _PRIVATE_ROOT.match(address)
    return found[0] if found else ROOT


def under(root: str, address: str) -> str:
    """The address of the same page, under another root."""
    return address.replace(root_of(address), root, 1)


def sign_in_link(url: str, token: str) -> str:
    """A fragment reaches no server's log, and the page takes it out of the browser's history."""
    return f"{url}{SIGN_IN}#token={token}"
