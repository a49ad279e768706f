import pytest

from tradewind.templating.check import check_macros, check_template
from tradewind.templating.outputs import Template, TemplateError
from tradewind.templating.syntax import is_template


@pytest.mark.parametrize(
    ("source", "said", "line"),
    [
        ("a\n{{ ds ", "unexpected end of template", 2),
        ("a\n\n{{ ds_nodsh }}", "did you mean 'ds_nodash'", 3),
        ("{{ conf.x }}", "dag_run.conf", 1),
        ("{{ macros.ds_ad(ds, 1) }}", "did you mean 'ds_add'", 1),
        ("{{ nope.x | default(1) }}", "'nope' is undefined", 1),
        ("{% if ds %}{{ ds | uper }}{% endif %}", "did you mean 'upper'", 1),
        ("{{ ds is nice }}", "no test named 'nice'", 1),
        ("{% include 'x' %}", "other files", 1),
        ("{% from 'x' import y %}", "other files", 1),
        ("{% extends 'x' %}", "other files", 1),
        ("{% autoescape true %}{% endautoescape %}", "autoescape", 1),
        pytest.param("{{ " + "(" * 2000 + " }}", "too deeply", None, id="parentheses"),
        pytest.param("{{ ds" + ".a" * 100 + " }}", "too deeply", None, id="chain"),
        pytest.param("{{ ds }}" * 4000, "10,000", None, id="tokens"),
        pytest.param("x" * (2**20 + 1), "1 MiB", None, id="size"),
        pytest.param("{{ " + "9" * 5000 + " }}", "number", None, id="digits"),
        ("{{ ds }}\0", "NUL", None),
        ("\ncat <<{{ ds }}\n", "delimiter", 2),
        ("echo ${A_{{ ds }}}", "name a shell variable", 1),
        ("{{ params.k }}=1 run", "name a shell variable", 1),
    ],
)
def test_a_mistake_is_named_with_its_line_and_a_fix(source, said, line):
    with pytest.raises(TemplateError, match=said) as caught:
        check_template(Template(source, shell=True))
    assert caught.value.line == line
    assert caught.value.fix


@pytest.mark.parametrize(
    "source",
    [
        "{{ nope | default(other) | default(1) }}",
        "{{ (a if ds else b) | d(1) }}",
        "{% if nope is defined %}{{ nope }}{% endif %}",
        "{% for a in [1] %}{{ a }}{{ loop.index }}{% endfor %}",
        "{{ mine }} {{ macros.mine }} {{ reason }}",
        "echo ${#a[@]} {{ ds }} ${#b}",
        "cat <<{{ ds | raw }}\n",
        "echo $(( {{ params.n }} ))",
        "{{ ('a' | center(10 ** 12)) ~ 1 / 0 }}",  # checking evaluates nothing
    ],
)
def test_what_may_render_is_accepted(source):
    assert check_template(Template(source, shell=True), macros=["mine"], extra=["reason"]) is None


@pytest.mark.parametrize(
    "source",
    [
        "\n{{ ti.xcom_pull('extarct') }}",
        "\n{{ task_instance.xcom_pull(key='rows', task_ids='extarct', default=0) | default(0) }}",
        "\n{% for rows in ti.xcom_pull(['extract', params.other, 'extarct']) %}{% endfor %}",
        "\n{{ ti.xcom_pull('extract' if ds else 'extarct') }}",
    ],
)
def test_a_pull_from_a_task_that_the_dag_lacks_is_refused(source):
    check_template(Template(source.replace("extarct", "extract")), task_ids=["extract"])
    with pytest.raises(TemplateError, match=r"names 'extarct', which is no task.*did you mean 'extract'") as caught:
        check_template(Template(source), task_ids=["extract"])
    assert caught.value.line == 2


def test_a_macro_may_pull_from_a_task_of_its_own_name_and_from_no_stranger():
    check_macros({"rows": "{{ ti.xcom_pull('rows') }}"}, task_ids=["rows"])
    with pytest.raises(TemplateError, match="names 'rows'"):
        check_macros({"rows": "{{ ti.xcom_pull('rows') }}"}, task_ids=["count"])


def test_the_answer_depends_on_the_names_given_not_on_earlier_checks():
    check_template(Template("{{ mine }}"), macros=["mine"])
    with pytest.raises(TemplateError):
        check_template(Template("{{ mine }}"))


@pytest.mark.parametrize(
    ("macros", "said"),
    [
        ({"a": 1, "bad": "{{ a"}, "unexpected end"),
        ({"a": "{{ bad }}", "bad": "{{ nope }}"}, "undefined"),
        ({"bad": "{{ macros.b }}", "b": "{{ c }}", "c": "{{ bad }}"}, "bad -> b -> c -> bad"),
        ({"ds": 1}, "hide"),
        ({"ds_add": 1}, "hide"),
        ({"a-b": 1}, "name"),
    ],
)
def test_a_bad_macro_is_named(macros, said):
    with pytest.raises(TemplateError, match=said) as caught:
        check_macros(macros)
    assert caught.value.field == ("bad" if "bad" in macros else next(iter(macros)))


def test_macros_may_use_each_other():
    assert check_macros({"a": "{{ b }}{{ macros.c }}", "b": "{{ c }}{{ reason }}", "c": [1]}, extra=["reason"]) is None


def test_only_jinjas_markers_make_a_template():
    assert all(map(is_template, ["{{ a }}", "{% a %}", "{# a #}", "${{ a }}"]))
    assert not any(map(is_template, ["", "{a}", "${#a[@]}", "}}"]))
