"""Styles, scripts and the icon. Their address changes with their content, so a browser fetches each once."""

import hashlib
from http import HTTPStatus
from importlib.resources import files

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from tradewind.web.roots import ROOT

PATH = f"{ROOT}/_/static"

_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_FILES = {file.name: file.read_bytes() for file in (files("tradewind.web") / "static").iterdir()}
_DIGEST = hashlib.sha256(b"".join(_FILES[name] for name in sorted(_FILES))).hexdigest()[:12]


def address(name: str) -> str:
    return f"{PATH}/{_DIGEST}/{name}"


async def send(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _FILES:
        raise HTTPException(HTTPStatus.NOT_FOUND)
    # During an upgrade, a replica may be asked for another version's file.
    keep = {"Cache-Control": "max-age=31536000, immutable"} if request.path_params["digest"] == _DIGEST else {}
    return Response(_FILES[name], headers=keep, media_type=_TYPES[name.rpartition(".")[2]])
