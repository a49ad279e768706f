"""Bad input, and a server that cannot answer."""

import base64
import io

import pytest

from tests.engine.api.served import dag
from tradewind.api.schemas.base import MAX_BODY_BYTES
from tradewind.store.database import Database

DATES = {"dag_id": "etl", "start_date": "2024-01-02", "end_date": "2024-01-01"}


def cursor(text):
    return base64.urlsafe_b64encode(text.encode()).decode()


async def test_each_bad_request_is_told_its_cause(api, backend):
    await backend.apply(dag("etl"))
    await api.run("etl")
    for method, path, body, status, words in [
        ("GET", "dags/elt", None, 404, "no DAG elt"),
        ("GET", "runs?dag_id=elt", None, 404, "no DAG elt"),
        ("GET", "dags/etl/runs/two", None, 404, "no run 'two'"),
        ("GET", "dags/etl/runs/one/tasks/onl/log", None, 404, "did you mean"),
        ("GET", "dags/etl/runs/one/tasks/only/log?map_index=3", None, 404, "no map index 3"),
        ("GET", "dags/etl/runs/one/tasks/only/log?try_number=9", None, 404, "no try 9"),
        ("POST", "dags/etl/runs", {"run_id": "one"}, 409, "one"),
        ("POST", "dags/etl/runs", {"run_id": "a b"}, 422, "run_id: use only"),
        ("POST", "dags/etl/runs", {"conf": {"text": "x" * 300_000}}, 422, "256 KiB"),
        ("POST", "dags/etl/runs", {"logical_date": "0001-01-01T00:00+09:00"}, 422, "not an ISO 8601 date"),
        ("POST", "dags/etl/runs", [], 422, "must be a JSON object"),
        ("POST", "dags/etl/clear", {"only_faild": True}, 422, "only_faild: is not a known field"),
        ("POST", "backfills", DATES, 422, "endDate is before startDate"),
        ("POST", "variables", {"items": [{"key": "k", "value": "\ud800"}]}, 422, "items[0].value"),
        ("GET", "dags?limit=1000000", None, 422, "limit: input should be less than or equal to 1000"),
        ("GET", f"dags/etl/runs/one/tasks/only/log?attempt={10**30}", None, 422, "attempt"),
        ("GET", "dags/a%00b", None, 422, "NUL"),
        ("GET", "audit?dag_id=a%00b", None, 422, "NUL"),
        ("GET", "runs?cursor=é", None, 422, "cursor"),
        ("GET", "runs?cursor=" + cursor(f'["2024-01-01", {10**30}]'), None, 422, "cursor"),
        ("GET", "audit?cursor=" + cursor('["2024-01-01", "\\u0000"]'), None, 422, "cursor"),
        ("GET", "/api/v1/namespaces/*/dags", None, 422, "namespace"),
    ]:
        got, answer = await api.send(method, path, body)
        assert (got, words in answer["detail"]) == (status, True), (path, answer)


@pytest.mark.parametrize(
    "data",
    [
        '{"items": [{"key": "k", "value": ["hunter2"]}]}',
        '{"items": [{"conn_id": "k", "value": "hunter2"}]}',
        '{"items": [{"key": "k", "value": "hunter2}]}',
        '"hunter2"',
    ],
)
async def test_a_refusal_never_repeats_a_value(api, data):
    status, answer = await api.send("POST", "variables", data=data)
    assert status == 422
    assert "hunter2" not in answer["detail"]


async def test_a_body_past_the_limit_is_refused_with_or_without_a_stated_length(api):
    async def chunks():
        for _ in range(9):
            yield b" " * 2**20

    for data in (io.BytesIO(b" " * (MAX_BODY_BYTES + 1)), chunks()):
        status, answer = await api.send("POST", "variables", data=data)
        assert (status, "8 MiB" in answer["detail"]) == (413, True)


async def test_without_a_leader_history_is_read_and_the_rest_must_wait(api, backend):
    await backend.apply(dag("etl"))
    await api.run("etl")
    backend.engine = None
    assert [task["state"] for task in await api.all("dags/etl/runs/one/tasks")] == ["success"]
    assert (await api.send("GET", "dags"))[0] == (await api.send("POST", "dags/etl/runs", {}))[0] == 503


async def test_a_failing_store_is_unavailable_and_keeps_its_words_to_itself(api, backend, tmp_path):
    backend.database = Database.at(f"sqlite:///{tmp_path}/empty.db")
    status, answer = await api.send("GET", "runs")
    await backend.database.close()
    assert (status, "table" in answer["detail"]) == (503, False)
