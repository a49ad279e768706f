"""The operator that makes one HTTP request."""

import json
from datetime import timedelta
from email.message import Message
from typing import Annotated, Any, Literal

import requests

from tradewind.operators.errors import RequestFailed
from tradewind.operators.http.hook import HttpHook
from tradewind.sdk import BaseOperator, ConnectionId, Context, FailTask, ParameterError
from tradewind.sdk.values import RESULT_LIMIT

SHOWN_BYTES = 64 * 1024  # of a refusal, in the log

Method = Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]


class HttpRequest(BaseOperator):
    """Makes one request to a connection's server, and fails unless it answers with success."""

    ui_color = "#ffe6cc"

    conn_id: Annotated[ConnectionId, "An `http` connection."] = ConnectionId("http_default")
    method: Annotated[Method, "The request's method."] = "GET"
    path: Annotated[str, "Added to the connection's URL, and percent-encoded."] = ""
    query: Annotated[dict[str, Any], "The query string. A list repeats its name, and a null leaves it out."] = {}
    headers: Annotated[dict[str, str], "Headers beside the connection's own."] = {}
    json: Annotated[Any, "A body, sent as JSON."] = None
    data: Annotated[str | dict[str, str] | None, "A body: text, sent as UTF-8, or a map, sent as a form."] = None
    expect_status: Annotated[list[int], "The statuses that mean success, if not all of 2xx."] = []
    timeout: Annotated[timedelta | None, "The longest silence, if not the connection's `timeout` or 60s."] = None
    result: Annotated[Literal["body", "status"], "The task's result. A JSON body is parsed."] = "body"

    def validate(self) -> None:
        if self.json is not None and self.data is not None:
            raise ParameterError("set only one of json and data")

    def execute(self, context: Context) -> Any:
        what = f"{self.method} /{self.path.lstrip('/')} with the connection {self.conn_id!r}"
        try:
            with self._send() as response:
                status = f"{what} answered {response.status_code} {response.reason}"
                print(status)
                if response.status_code not in (self.expect_status or range(200, 300)):
                    print(_text(response, _start_of(response, SHOWN_BYTES)))
                    raise RequestFailed(status + ("; redirects are not followed" if response.is_redirect else ""))
                return response.status_code if self.result == "status" else _body(response)
        except requests.exceptions.InvalidHeader:  # the error quotes the value, which may be a secret
            raise ParameterError(f"{what} has a header with a line break, or with a space at its start") from None
        except requests.RequestException as error:
            # The outer message has the query, where encoding would hide a secret from the log's masking.
            cause = getattr(error.args[0], "reason", error) if error.args else error
            raise RequestFailed(f"{what} failed: {cause}") from None

    def _send(self) -> requests.Response:
        return HttpHook(self.conn_id).request(
            self.method,
            self.path,
            params={name: _query_value(value) for name, value in self.query.items()},
            headers=self.headers,
            json=self.json,
            data=self.data.encode() if isinstance(self.data, str) else self.data,
            timeout=self.timeout and self.timeout.total_seconds(),
            stream=True,
        )


def _query_value(value: Any) -> Any:
    """requests would write `True`, and only the keys of a map."""
    if isinstance(value, list):
        return [_query_value(item) for item in value]
    return json.dumps(value) if isinstance(value, bool | dict) else value


def _body(response: requests.Response) -> Any:
    """The server has done what was asked, so what goes wrong from here must not bring a retry."""
    fix = "the request succeeded; set `result: status` to leave the body out"
    try:
        content = _start_of(response, RESULT_LIMIT + 1)
    except requests.RequestException as error:
        raise FailTask(f"the answer could not be read to its end ({type(error).__name__}): {fix}") from None
    if len(content) > RESULT_LIMIT:
        raise FailTask(f"the answer is over the 1 MiB that a result may be: {fix}")
    if not content:
        return None
    if _content_type(response).get_content_subtype().rpartition("+")[2] != "json":
        return _text(response, content)
    try:
        return json.loads(content)
    except ValueError as error:
        raise FailTask(f"the answer says that it is JSON, and is not ({error}): {fix}") from None


def _start_of(response: requests.Response, limit: int) -> bytes:
    content = bytearray()
    for chunk in response.iter_content(2**16):
        content += chunk
        if len(content) >= limit:
            break
    return bytes(content[:limit])


def _text(response: requests.Response, content: bytes) -> str:
    try:
        return content.decode(_content_type(response).get_content_charset("utf-8"), errors="replace")
    except LookupError:  # such as `binary` or `utf8mb4`
        return content.decode(errors="replace")


def _content_type(response: requests.Response) -> Message:
    message = Message()
    message["Content-Type"] = response.headers.get("Content-Type", "")
    return message
