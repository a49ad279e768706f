from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any, Literal

import pytest

from tradewind.definition.params_schema import misfits, schema_problems
from tradewind.sdk import (
    BaseHook,
    BaseOperator,
    Connection,
    ConnectionId,
    Matches,
    NotFound,
    ParameterError,
    Range,
    TaskApiError,
    Variable,
)
from tradewind.sdk.parameters import json_schema
from tradewind.sdk.testing import OperatorRun


class Idle(BaseOperator):
    def execute(self, context):
        pass


def operator_with(annotation, **default):
    return type("One", (Idle,), {"__annotations__": {"value": annotation}} | default)


def fits_schema(operator, values):
    schema = json_schema(operator)
    assert schema_problems(schema, ()) == []
    return not misfits(schema, values)


@pytest.mark.parametrize(
    ("annotation", "written", "value"),
    [
        (str, "a", "a"),
        (int, 5.0, 5),
        (float, 5, 5.0),
        (bool, False, False),
        (date, "2024-05-01", date(2024, 5, 1)),
        (datetime, "2024-05-01", datetime(2024, 5, 1, tzinfo=UTC)),
        (datetime, "2024-05-01T09:00:00+09:00", datetime(2024, 5, 1, tzinfo=UTC)),
        (timedelta, "1h30m", timedelta(minutes=90)),
        (timedelta, 1.5, timedelta(seconds=1.5)),
        (Literal["a", "b"], "b", "b"),
        (Literal["a"] | None, None, None),
        (list[date], ["2024-05-01"], [date(2024, 5, 1)]),
        (dict[str, int | None], {"a": None}, {"a": None}),
        (str | list[str], ["a"], ["a"]),
        (Any, {"a": [1]}, {"a": [1]}),
        (Annotated[int | None, Range(1, 3)], 3, 3),
        (Annotated[int, Range(1, 3)] | None, None, None),
        (list, [1, "a"], [1, "a"]),
        (dict, {"a": 1}, {"a": 1}),
    ],
)
def test_a_value_that_fits_the_schema_is_converted(annotation, written, value):
    operator = operator_with(annotation)
    converted = operator.from_params({"value": written}).value
    assert (converted, type(converted)) == (value, type(value))
    assert fits_schema(operator, {"value": written})


@pytest.mark.parametrize(
    ("annotation", "written", "message"),
    [
        (str, 2024, "value must be text"),
        (int, "5", "value must be a whole number"),
        (int, True, "value must be a whole number"),
        (int, 1.5, "value must be a whole number"),
        (bool, "false", "value must be true or false"),
        (date, "May", "value must be a date"),
        (datetime, "2024-13-01", "value must be a date"),
        (timedelta, "3 days", "value must be a duration"),
        (timedelta, -1, "value must be a duration"),
        (ConnectionId, "", "value must be a connection's id"),
        (Literal["a", "b"], "c", "value must be one of a, b"),
        (list[str], "a", "value must be a list"),
        (dict[str, list[int]], {"a": [1, "2"]}, r"value.a\[1\] must be a whole number"),
        (str | list[str], 1, "value must be text or a list"),
        (Annotated[int, Range(1, 3)], 4, "value must be a whole number from 1 to 3"),
        (Annotated[str, Matches("^a", "an a-word")], "b", "value must be an a-word"),
    ],
)
def test_the_class_and_its_schema_refuse_the_same(annotation, written, message):
    operator = operator_with(annotation)
    with pytest.raises(ParameterError, match=message):
        operator.from_params({"value": written})
    assert not fits_schema(operator, {"value": written})


class Export(Idle):
    table_name: Annotated[str, "What to export."]
    from_: timedelta = timedelta(days=1)
    columns: list[str] = ["id"]


def test_the_schema_has_names_descriptions_and_defaults():
    schema = json_schema(Export)
    assert schema["required"] == ["tableName"]
    assert schema["properties"]["tableName"] == {"description": "What to export.", "type": "string"}
    assert schema["properties"]["from"]["default"] == "1d"


def test_every_fault_is_named_at_once_and_no_value_is_shown():
    with pytest.raises(ParameterError) as failure:
        Export.from_params({"tablename": "a", "columns": "hunter2"})
    assert str(failure.value) == (
        "Export: there is no parameter 'tablename' (did you mean 'tableName'?); "
        "tableName is required; columns must be a list"
    )


def test_a_null_stands_for_a_default_that_is_not_shared():
    Export(table_name="a").columns.append("changed")
    assert Export.from_params({"tableName": "a", "columns": None}).columns == ["id"]


@pytest.mark.parametrize(
    ("annotation", "default", "message"),
    [
        (set[str], {}, "cannot be a parameter's type"),
        (int, {"value": "1"}, "the default must be a whole number"),
        (int | None, {"value": 1}, "must default to None"),
        (list[ConnectionId], {}, "cannot be part of another type"),
        (Annotated[str, Range(1, 2)], {}, "Range is for"),
        (Annotated[str, 5], {}, "is not a description"),
    ],
)
def test_a_wrong_declaration_names_its_attribute(annotation, default, message):
    with pytest.raises(TypeError, match=f"One.value: .*{message}"):
        json_schema(operator_with(annotation, **default))


def test_a_parameter_cannot_hide_a_method():
    with pytest.raises(TypeError, match="call the parameter `validate_`"):

        class Wrong(Idle):
            validate: bool = True


class ShopHook(BaseHook):
    def connect(self):
        return [self.connection.password]


class Counting(OperatorRun):
    reads = 0

    def connection(self, conn_id):
        self.reads += 1
        return super().connection(conn_id)


class PageContext(BaseOperator):
    connections = ("audit",)
    conn_id: ConnectionId
    other: str | None = None

    def execute(self, context):
        clients = [ShopHook(self.other or self.conn_id).client for _ in range(3)]
        return clients[0] if clients[0] is clients[2] else "connected again"


def test_hooks_made_in_a_loop_read_and_connect_once_in_a_task():
    for password in ("first", "second"):
        run = Counting(PageContext, {"connId": "shop"}, connections=[Connection("shop", password=password)])
        assert (run.execute(), run.reads) == ([password], 1)


def test_a_tested_operator_reads_only_the_connections_that_it_declares():
    connections = [Connection("audit", password="a"), Connection("payroll")]
    assert OperatorRun(PageContext, {"connId": "shop", "other": "audit"}, connections=connections).execute() == ["a"]
    with pytest.raises(TaskApiError, match="has not declared the connection payroll"):
        OperatorRun(PageContext, {"connId": "shop", "other": "payroll"}, connections=connections).execute()
    with pytest.raises(NotFound):
        OperatorRun(PageContext, {"connId": "shop"}).execute()


class Submit(BaseOperator):
    def execute(self, context):
        self.remembered = True
        context["ti"].xcom_push("job", (Variable.get("queue"), context["ti"].xcom_pull("extract")))
        self.defer({"duration": "5m"}, self.collect, day=context["logical_date"].date())

    def collect(self, context, day):
        return [day, hasattr(self, "remembered")]


def test_a_tested_operator_resumes_as_a_new_one_with_only_json():
    run = OperatorRun(
        Submit, variables={"queue": "q"}, upstream={"extract": 42}, logical_date=datetime(2024, 5, 1, tzinfo=UTC)
    )
    assert run.execute() is None
    assert (run.deferred.wait, run.results) == ({"duration": "5m"}, {"job": ["q", 42]})
    assert run.resume() == ["2024-05-01", False]
    assert run.deferred is None


def test_a_test_run_refuses_a_pull_from_a_task_that_it_was_not_told_of():
    class Pull(BaseOperator):
        source: str

        def execute(self, context):
            return context["ti"].xcom_pull(self.source, default="none")

    upstream = {"extract": 42, "quiet": None}
    assert [OperatorRun(Pull, {"source": name}, upstream=upstream).execute() for name in upstream] == [42, "none"]
    with pytest.raises(TaskApiError, match="names 'extarct'"):
        OperatorRun(Pull, {"source": "extarct"}, upstream=upstream).execute()
