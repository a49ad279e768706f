import re
from datetime import datetime, timedelta
from types import MappingProxyType

import pytest

from tests.airflow_answers import cases
from tests.unit.templating.support import END, RUN, START, Store, facts, render, text
from tradewind.templating.check import check_template
from tradewind.templating.inputs import (
    ConnectionValue,
    DatasetEventFacts,
    Facts,
    RunFacts,
    TaskFacts,
    Unreadable,
    Value,
)
from tradewind.templating.outputs import Template, TemplateError

pytestmark = pytest.mark.asyncio(loop_scope="module")


def recorded(context):
    logical, start, end = (
        datetime.fromisoformat(context[k]) for k in ("logical_date", "interval_start", "interval_end")
    )
    run = RunFacts(
        *(context["dag_id"], context["run_id"], context["run_type"], logical, start, end),
        timezone=context["timezone"],
        conf=context["conf"],
        next_logical_date=end,
    )
    variables = {key: Value(value) for key, value in context["variables"].items()}
    connections = {key: ConnectionValue(key, **fields) for key, fields in context["connections"].items()}
    return Facts(run, TaskFacts(context["task_id"], context["try_number"]), context["params"]), Store(
        variables, connections
    )


@pytest.mark.parametrize("case", cases("templates"), ids=lambda case: case["id"])
async def test_renders_as_airflow_does(renderer, where, case):
    rendering = text(renderer, where + case["template"], *recorded(case["context"]))
    if "error" in case:
        with pytest.raises(TemplateError, match=re.escape(case["message"].removesuffix(".").strip("'"))):
            await rendering
    else:
        check_template(Template(case["template"]))
        assert await rendering == case["rendered"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ ds_nodash }} {{ ts_nodash_with_tz }}", "20240229 20240229T000000+0000"),
        ("{{ execution_date.format('YYYY-MM-DD dddd') }}", "2024-02-29 Thursday"),
        ("{{ logical_date.end_of('month') }}", "2024-02-29 23:59:59.999999+00:00"),
        ("{{ logical_date.timestamp() }} {{ logical_date.timezone_name }}", "1709164800.0 UTC"),
        ("{{ prev_ds }} {{ prev_start_date_success }} {{ none | ds }}", "None None None"),
        ("{{ dag.dag_id }} {{ dag }} {{ dag_run.run_type }} {{ ti.map_index }}", "sales <DAG: sales> scheduled -1"),
        ("{{ task_instance.task.dag.timezone.name }} {{ dag_run.external_trigger }}", "UTC False"),
        ("{{ macros.ds_format(ds, '%Y-%m-%d', '%d/%m') }} {{ macros.ds_add(ds, -29) }}", "29/02 2024-01-31"),
        ("{{ macros.datetime.utcnow().year > 2000 }} {{ macros.time.time() > 0 }}", "True True"),
        ("{{ macros.uuid.uuid4() | string | length }} {{ macros.random() < 1 }}", "36 True"),
        ("{{ macros.uuid.uuid1().version }}", "1"),
        ("{{ macros.json.dumps({'a': none}) }} {{ macros.yaml.dump({'a': 1}) | trim }}", '{"a": null} a: 1'),
        ("{{ macros.datetime_diff_for_humans(data_interval_start, data_interval_end) }}", "1 day before"),
        ("{{ logical_date.astimezone(macros.dateutil.tz.gettz('Asia/Seoul')).hour }}", "9"),
        ("{% set l = [] %}{% do l.append(1) %}{{ l }}", "[1]"),
        ("{% set a, b = 1, 2 %}{% with c = a + b %}{{ c }}{% endwith %}", "3"),
        ("{% set n = namespace(x=0) %}{% for i in range(4) %}{% set n.x = n.x + i %}{% endfor %}{{ n.x }}", "6"),
        ("{% for i in [1, [2]] recursive %}{{ i if i is number else loop(i) }}{% endfor %}", "12"),
        ("{% macro m(a) %}<{{ a }}{{ caller() }}>{% endmacro %}{% call m(1) %}x{% endcall %}", "<1x>"),
        ("{% filter upper %}a{{ 'b' }}{% endfilter %}{% set c | upper %}c{% endset %}{{ c }}", "ABC"),
        ("{{ '%03d' % 7 }} {{ '{:>3}'.format(7) }} {{ ['a'] | map('upper') | join }}", "007   7 A"),
        ("${#a[@]} {# gone #}{{ '${#b}' }} {% raw %}{{ ${#c} }}{% endraw %}", "${#a[@]} ${#b} {{ ${#c} }}"),
        ("${#a[@]}\r\nb\n", "${#a[@]}\nb"),
    ],
)
async def test_has_airflows_names_and_jinjas_features(renderer, source, expected):
    check_template(Template(source))
    assert await text(renderer, source) == expected


async def test_ds_local_is_the_date_in_the_dags_zone(renderer):
    assert await text(renderer, "{{ ds }} {{ ds_local }}", facts(timezone="America/Lima")) == "2024-02-29 2024-02-28"


@pytest.mark.parametrize(
    ("run_type", "expected"), [("scheduled", "20240222 20240301"), ("manual", "20240229 20240229")]
)
async def test_a_manual_run_is_its_own_neighbour(renderer, run_type, expected):
    given = facts(run_type=run_type, previous_logical_date=START - timedelta(7), next_logical_date=END)
    assert await text(renderer, "{{ prev_ds_nodash }} {{ next_ds_nodash }}", given) == expected


async def test_a_key_wins_over_a_dict_method_unless_it_is_called(renderer, where):
    given = facts(MappingProxyType({"items": 1, "keys": 2}), conf=MappingProxyType({"keys": 3, "get": 4}))
    source = "{{ params.items }} {{ params.keys }} {{ params.get('items') }} {{ params.items() | length }}"
    assert await text(renderer, where + source, given) == "1 3 1 3"


async def test_one_field_cannot_change_what_another_sees(renderer):
    given = facts({"list": []})
    templates = {"a": Template("{% do params.list.append(1) %}"), "b": Template("{{ params.list }}")}
    assert (await renderer.render(templates, given, Store())).fields["b"].value == "[]"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("'a'", "{'rows': 3}"),
        ("'a', key='rows'", "3"),
        ("'b', key='rows', default=0", "0"),
        ("'gone', default='x'", "x"),
        ("['b', 'gone', 'a']", "['text', {'rows': 3}]"),
        ("task_ids='b', dag_id='sales'", "text"),
    ],
)
async def test_xcom_pull_reads_results(renderer, where, arguments, expected):
    store = Store(results={"a": Value({"rows": 3}), "b": Value("text")})
    assert await text(renderer, where + f"{{{{ ti.xcom_pull({arguments}) }}}}", store=store) == expected


@pytest.mark.parametrize(
    ("fields", "uri"),
    [
        ({"conn_type": "my_db", "host": "h", "login": "u", "password": "p/@", "port": 1}, "my-db://u:p%2F%40@h:1"),
        ({"conn_type": "http", "host": "https://h", "extra": '{"a": "b c"}'}, "http://https://h/?a=b+c"),
        ({"conn_type": "x", "schema": "s", "extra": '{"a":1}'}, "x:///s?__extra__=%7B%22a%22%3A1%7D"),
        ({"port": 1}, "//@:1"),
    ],
)
async def test_a_connection_has_airflows_uri(renderer, fields, uri):
    store = Store(connections={"c": ConnectionValue("c", **fields)})
    assert await text(renderer, "{{ conn.c.get_uri() }}", store=store) == uri


async def test_get_falls_back_on_what_is_missing(renderer, where):
    source = "{{ conn.get('x') }} {{ conn.get('x', {'host': 'h'}).host }} {{ var.value.get('x', none) }}"
    assert await text(renderer, where + source) == "None h None"


@pytest.mark.parametrize(
    "expression",
    ["var.value.x | default(1)", "var.json.get('x', 1)", "conn.get('x', 1)", "ti.xcom_pull('x', default=1)"],
)
async def test_no_default_hides_an_unreadable_value(renderer, where, expression):
    broken = {"x": Unreadable("wrong key")}
    with pytest.raises(TemplateError, match="wrong key"):
        await render(renderer, where + f"{{{{ {expression} }}}}", store=Store(broken, broken, broken))


async def test_events_are_found_by_uri_key_and_inlet(renderer, where):
    event = DatasetEventFacts("orders", "s3://b/orders", END, "up", "run-1", "write", START, START, END)
    given = facts(task=TaskFacts("load", inlets=("orders",), inlet_events=(event,)), triggering_events=(event,))
    source = (
        "{{ triggering_dataset_events | list }} {{ triggering_dataset_events.orders[0].source_dag_run.run_id }}"
        " {{ triggering_dataset_events['s3://b/orders'][0].source_dag_run.data_interval_end | ds }}"
        " {{ triggering_dataset_events['other'] }} {{ 'other' in triggering_dataset_events }}"
        " {{ inlet_events[inlets[0]][-1].source_task_id }} {{ inlet_events[0][0].dataset.uri }}"
    )
    expected = "['s3://b/orders'] run-1 2024-03-01 [] False write s3://b/orders"
    assert await text(renderer, where + source, given) == expected


async def test_a_dags_macros_are_constants_and_snippets(renderer, where):
    given = facts(
        macros={"size": 2, "day": "{{ ds_nodash }}", "path": "/{{ macros.day }}/{{ size }}", "bad": "{{ 1/0 }}"}
    )
    source = "{{ path }} {{ macros.path | length }} {{ size + 1 }}{% if false %}{{ bad }}{% endif %}"
    assert await text(renderer, where + source, given) == "/20240229/2 11 3"


async def test_a_default_does_not_hide_a_failing_snippet(renderer):
    with pytest.raises(TemplateError, match="unsupported operand"):
        await render(renderer, "{{ macros.bad | default(1) }}", facts(macros={"bad": "{{ 1 + 'a' }}"}))


async def test_nothing_is_rendered_twice(renderer, where):
    given = facts(conf={"a": "{{ ds }}"}, macros={"m": "{{ params.a }}"})
    store = Store({"v": Value("{{ ds }}")})
    assert await text(renderer, where + "{{ m }}{{ var.value.v }}{{ params.a | raw }}", given, store) == "{{ ds }}" * 3


async def test_names_without_their_facts_are_undefined(renderer):
    source = "{{ ds is defined }} {{ ti is defined }} {{ reason | default('-') }} {{ params }}"
    assert await text(renderer, source, Facts(extra={"reason": "late"})) == "False False late {}"
    assert await text(renderer, source, Facts(RUN)) == "True False - {}"


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("[nope]", "'nope' is undefined"),
        ("dag_run.nope", "dag_run has no attribute 'nope'"),
        ("var.value.get('x')", "Variable x does not exist"),
        ("ti.xcom_pull('a', dag_id='other')", "this run only"),
        ("'\\ud800'", "not valid Unicode"),
        ("''.__class__", "unsafe"),
        ("ti._subject", "no attribute '_subject'"),
        ("macros.uuid.os", "no attribute 'os'"),
        ("macros.time.sleep(1)", "no attribute 'sleep'"),
        ("var.value | list", "not iterable"),
    ],
)
async def test_an_error_names_its_cause_and_field(renderer, where, expression, message):
    with pytest.raises(TemplateError, match=message) as caught:
        await render(renderer, where + f"{{{{ {expression} }}}}")
    assert caught.value.field == "field"


async def test_an_error_names_its_line(renderer, where):
    with pytest.raises(TemplateError) as caught:
        await render(renderer, where + "{{ ds }}\n{% if ds %}\n{{ params.nope }}\n{% endif %}")
    assert caught.value.line == 3
