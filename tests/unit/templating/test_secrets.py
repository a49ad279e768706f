import json
import traceback

import pytest

from tests.unit.templating.support import Store, facts, render
from tradewind.templating.inputs import ConnectionValue, Value
from tradewind.templating.masking import mask, secrets_in
from tradewind.templating.outputs import Template, TemplateError, Text

pytestmark = pytest.mark.asyncio(loop_scope="module")

SECRET = "canary-token"
DOCUMENT = json.dumps({"key": SECRET, "pin": 987654})
STORE = Store(
    {"s": Value(SECRET, secrets_in(SECRET)), "j": Value(DOCUMENT, secrets_in(DOCUMENT)), "open": Value("public")},
    {"c": ConnectionValue("c", "db", "host.example", login="me", password=SECRET, extra=DOCUMENT)},
    {"up": Value({"key": SECRET}, secrets_in(SECRET))},
)
FACTS = facts({"list": []}, macros={"snippet": "{{ var.value.s | upper }}"})

DERIVED = [
    "{{ var.value.s }}",
    "{{ var.value.s | upper }}",
    "{{ var.value.get('s')[2:9] }}",
    "{{ var.json.j.pin + 1 }}",
    "{{ var.json.j }}",
    "{{ conn.c.password | reverse }}",
    "{{ conn.c.extra | urlencode }}",
    "{{ conn.c.extra_dejson.pin }}",
    "{{ conn.c.get_uri() }}",
    "{{ '{0.password}'.format(conn.c) }}",
    "{{ ti.xcom_pull('up', key='key') }}",
    "{{ snippet }}",
    "{{ macros.snippet }}",
    "{% set a = var.value.s %}{% set b = a | upper %}{{ b }}",
    "{% set a, b = var.value.s.split('-') %}{{ b }}",
    "{% with a = var.value.s %}{{ a | title }}{% endwith %}",
    "{% set a %}{{ var.value.s }}{% endset %}{{ a | upper }}",
    "{% set a | upper %}{{ var.value.s }}{% endset %}{{ a }}",
    "{% filter upper %}{{ var.value.s }}{% endfilter %}",
    "{% for c in var.value.s %}{{ c | upper }}{% endfor %}",
    "{% for c in snippet %}{{ c }}{% endfor %}",
    "{% macro m(a) %}{{ a | upper }}{% endmacro %}{{ m(var.value.s) }}",
    "{% macro m() %}{{ var.value.s }}{% endmacro %}{% for c in m() %}{{ c | upper }}{% endfor %}",
    "{% macro m() %}{{ caller(var.value.s) }}{% endmacro %}{% call(a) m() %}{{ a | upper }}{% endcall %}",
    "{% set n = namespace() %}{% set alias = n %}{% set n.a = var.value.s %}{{ alias.a | upper }}",
    "{% set _ = params.list.append(var.value.s) %}{{ params.list[0] | upper }}",
    "{% set _ = dict.update(params, a=var.value.s) %}{{ params.a | upper }}",
    "{% set g = [conn.c, conn.c] | map(attribute='password') | slice(2) %}{% set _ = g | first %}{{ g | first }}",
]


@pytest.mark.parametrize("source", DERIVED)
async def test_what_derives_from_a_secret_is_sensitive_and_masked(renderer, where, source):
    rendering = await render(renderer, where + source, FACTS, STORE)
    field = rendering.fields["field"]
    assert field.sensitive
    assert mask(field.value, rendering.secrets) == "***"
    assert list(rendering.secrets) == sorted(rendering.secrets, key=len, reverse=True)
    assert SECRET in rendering.secrets


@pytest.mark.parametrize("source", DERIVED)
async def test_no_part_of_a_secret_is_written_into_a_script(renderer, source):
    rendering = await render(renderer, f'echo "{source}"', FACTS, STORE, shell=True)
    script = rendering.fields["field"].value
    for name, value in rendering.shell_values.items():
        assert value.sensitive
        script = script.replace(f"${{{name}}}", "")
    assert script == 'echo ""'


@pytest.mark.parametrize(
    "source",
    [
        "{% if var.value.s == 'x' %}a{% else %}b{% endif %}",
        "{% if snippet %}a{% endif %}",
        "{% for c in var.value.s %}.{% endfor %}",
        "{% set a = var.value.s %}{% for i in [1] if a %}.{% endfor %}",
        "{% macro m(a) %}{% if a %}.{% endif %}{% endmacro %}{{ m(var.value.s) }}",
    ],
)
@pytest.mark.parametrize("shell", [False, True])
async def test_text_chosen_by_a_secret_is_sensitive(renderer, source, shell):
    assert (await render(renderer, source, FACTS, STORE, shell=shell)).fields["field"].sensitive


async def test_a_script_stays_open_when_its_secrets_are_in_variables(renderer, where):
    source = "{% set c = conn.c %}{% set p = c.password %}run {{ p }} {{ c.host }} {{ var.value.open }} {{ 'a b' }}"
    rendering = await render(renderer, where + source, FACTS, STORE, shell=True)
    assert rendering.fields["field"] == Text('run "${TRADEWIND_VALUE_1}" host.example public "${TRADEWIND_VALUE_2}"')
    assert rendering.shell_values == {"TRADEWIND_VALUE_1": Text(SECRET, True), "TRADEWIND_VALUE_2": Text("a b")}


@pytest.mark.parametrize("source", ["echo {{ var.value.s | raw }}", "cat <<'E'\n{{ var.value.s }}\nE"])
async def test_a_secret_that_must_be_inline_makes_the_script_sensitive(renderer, source):
    script = (await render(renderer, source, FACTS, STORE, shell=True)).fields["field"]
    assert SECRET in script.value
    assert script.sensitive


async def test_the_region_of_a_connection_is_not_masked_with_the_rest_of_its_extra(renderer):
    extra = json.dumps({"region_name": "us-east-1", "token": SECRET})
    source = "{{ conn.c.extra_dejson.region_name }} {{ conn.c.extra_dejson.token }}"
    rendering = await render(renderer, source, store=Store(connections={"c": ConnectionValue("c", extra=extra)}))
    assert mask(f"{rendering.fields['field'].value} {extra}", rendering.secrets) == "us-east-1 *** ***"


async def test_a_short_secret_is_masked_with_the_word_that_a_template_joins_it_to(renderer, where):
    store = Store({"s": Value("ab", secrets_in("ab"))})
    rendering = await render(renderer, where + "mysql -p{{ var.value.s }} table", store=store)
    assert mask(rendering.fields["field"].value, rendering.secrets) == "mysql -*** table"


async def test_a_secret_in_one_field_leaves_the_others_open(renderer):
    templates = {"a": Template("{{ var.value.s }}"), "b": Template("{{ conn.c.host }}")}
    assert (await renderer.render(templates, FACTS, STORE)).fields["b"] == Text("host.example")


async def test_printing_a_whole_store_or_connection_reads_no_secret(renderer):
    source = "{{ conn.c }} {{ conn }} {{ var }} {{ var.value | pprint }} {{ conn.c.get_uri }} {{ ti.xcom_pull }}"
    rendering = await render(renderer, source, FACTS, STORE)
    assert "canary" not in rendering.fields["field"].value
    assert rendering.secrets == ()


@pytest.mark.parametrize(
    "source",
    [
        "{{ macros.ds_add(var.value.s, 1) }}",
        "{{ macros.ds_add(snippet, 1) }}",
        "{{ params[var.value.s[:6]] }}",
        "{{ var.value[var.value.s] }}",
        "{{ conn[conn.c.password | upper] }}",
        "{% set a = params[var.value.s] %}{{ a }}",
        "{% if macros.ds_add(var.value.s, 1) %}{% endif %}",
        "{% for a in [var.value.s] %}{{ [1] | map(a) | list }}{% endfor %}",
        "{% macro m(a) %}{{ params[a] }}{% endmacro %}{% if m(var.value.s) %}{% endif %}",
        "echo $(( {{ var.value.s }} ))",
    ],
)
async def test_an_error_holds_no_secret(renderer, where, source):
    with pytest.raises(TemplateError) as caught:
        await render(renderer, where + source, FACTS, STORE, shell=True)
    assert "canary" not in "".join(traceback.format_exception(caught.value)).lower()
    assert caught.value.__context__ is None


@pytest.mark.parametrize(
    ("source", "said"),
    [("{{ var.json.j.nope }}", "no attribute 'nope'"), ("{{ var.value.s }}{{ var.value.nope }}", "Variable nope")],
)
async def test_an_error_near_a_secret_still_tells_what_it_safely_can(renderer, source, said):
    with pytest.raises(TemplateError, match=said):
        await render(renderer, source, FACTS, STORE)
