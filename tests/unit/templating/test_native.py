import json
from dataclasses import replace

import pytest

from tests.unit.templating.support import Store, facts, text
from tradewind.templating.check import check_template
from tradewind.templating.inputs import TaskFacts, Value
from tradewind.templating.outputs import Template, TemplateError
from tradewind.templating.structures import filled, templates_in

pytestmark = pytest.mark.asyncio(loop_scope="module")

GIVEN = facts({"n": 3, "nested": {"a": [1.5, None]}}, macros={"days": "{{ [1, 2] }}"})
SECRET = Store({"key": Value("hunter22", frozenset({"hunter22"}))})


async def native(renderer, source, store=None):
    return await renderer.render({"field": Template(source, native=True)}, GIVEN, store or Store())


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ params.n }}", 3),
        ("{{ params.nested }}\n", {"a": [1.5, None]}),
        ("{{ none }}", None),
        ("{{ '3' }}", "3"),
        ("{{ [logical_date, logical_date.date()] }}", ["2024-02-29T00:00:00+00:00", "2024-02-29"]),
        ("{{ range(10000) | list }}", list(range(10000))),
        ("{{ range(2) }}", [0, 1]),
        ("{{ [0, 1, 2] | select }}", [1, 2]),
        ("{{ params.nested.items() }}", [["a", [1.5, None]]]),
        ("{{ params.n }}{{ params.n }}", "33"),
        (" {{ params.n }}", " 3"),
        ("{% if true %}{{ params.n }}{% endif %}", "3"),
        ("{{ days }}", "[1, 2]"),
        ("of {{ days }}", "of [1, 2]"),
        ('say "3"', 'say "3"'),
        ("{# nothing #}", ""),
    ],
)
async def test_only_one_whole_expression_keeps_its_type(renderer, source, expected):
    assert json.loads((await native(renderer, source)).fields["field"].value) == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{{ params.typo }}", "no attribute 'typo'"),
        ("{{ [params.typo] }}", "no attribute 'typo'"),
        ("{{ ['x' * 1000] * 2000 }}", "over the limit of 1 MiB"),
        ("{{ 2 ** 70 }}", "cannot be stored as JSON"),
    ],
)
async def test_a_value_that_cannot_be_kept_is_an_error(renderer, source, message):
    with pytest.raises(TemplateError, match=message):
        await native(renderer, source)


@pytest.mark.parametrize("source", ["{{ [var.value.key | upper] }}", "{{ [var.value.key] | map('upper') }}"])
async def test_a_value_made_from_a_secret_is_sensitive_and_masked(renderer, source):
    rendering = await native(renderer, source, SECRET)
    assert rendering.fields["field"].sensitive
    assert {"hunter22", "HUNTER22"} <= set(rendering.secrets)


async def test_templates_are_filled_in_anywhere_in_a_nested_value(renderer):
    conf = {"a": {"b": "{{ 1 }}"}, "a.b": "{{ 2 }}", "{{ key }}": ["as is\n", 4, "on {{ ds }}"]}
    templates = templates_in(conf, "conf")
    assert list(templates) == ["conf.a.b", "conf['a.b']", "conf['{{ key }}'][2]"]
    rendering = await renderer.render(templates, GIVEN, Store())
    assert filled(conf, "conf", rendering.fields) == {
        "a": {"b": 1},
        "a.b": 2,
        "{{ key }}": ["as is\n", 4, "on 2024-02-29"],
    }


async def test_an_instance_sees_its_item_and_its_index(renderer, where):
    given = replace(facts(task=TaskFacts("load", map_index=2)), extra={"item": {"day": "mon", "values": 7}})
    assert await text(renderer, where + "{{ item.day }} {{ item.values }} {{ ti.map_index }}", given) == "mon 7 2"


async def test_item_is_checked_against_the_names_of_the_fan_out():
    for source in ("{{ item.day }}", "{{ item.get('x') }}", "{{ item.x | default(1) }}"):
        check_template(Template(source), item=["day"])
    check_template(Template("{% for item in [] %}{{ item.x }}{% endfor %}"), item=["day"])
    with pytest.raises(TemplateError, match="item has no attribute 'dya'; did you mean 'day'"):
        check_template(Template("{{ item.dya }}"), item=["day"])
    with pytest.raises(TemplateError, match=r"'item' is undefined.*expand"):
        check_template(Template("{{ item.day }}"))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("'fan'", [0, {"k": 1}, "c"]),
        ("'fan', key='k'", [1]),
        ("'fan', map_indexes=0", 0),
        ("'fan', map_indexes=1, default='none'", "none"),
        ("'fan', map_indexes=-1", None),
        ("'fan', map_indexes=[3, 1, 9, 0, 3]", ["c", 0]),
        ("'fan', map_indexes=range(2)", [0]),
        ("['one', 'fan']", [[5], 0, {"k": 1}, "c"]),
        ("'one'", [5]),
        ("'one', map_indexes=-1", [5]),
        ("'one', map_indexes=0", None),
        ("'empty'", []),
        ("'empty', default=0", 0),
    ],
)
async def test_the_results_of_a_fan_out_are_gathered(renderer, where, arguments, expected):
    results = {"fan": list(map(Value, [0, None, {"k": 1}, "c"])), "one": Value([5]), "empty": []}
    source = where + "{{ ti.xcom_pull(" + arguments + ") | tojson }}"
    assert json.loads(await text(renderer, source, store=Store(results=results))) == expected
