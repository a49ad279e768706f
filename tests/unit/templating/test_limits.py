import asyncio
import sys

import pytest

from tests.unit.templating.support import IN_A_WORKER, Store, facts, render, text
from tradewind.templating import pool
from tradewind.templating.field import Job, render_field
from tradewind.templating.inputs import ConnectionValue, Value
from tradewind.templating.limits import QUICK, Budget, TooCostly
from tradewind.templating.outputs import Template, TemplateError
from tradewind.templating.renderer import Renderer

pytestmark = pytest.mark.asyncio(loop_scope="module")

ENDLESS = "{% for a in range(100000) %}{% for b in range(100000) %}{% endfor %}{% endfor %}"
STORE = Store({"v": Value('{"a": 1}')}, {"c": ConnectionValue("c", password="hunter2")}, {"up": Value(1)})
FACTS = facts(
    {"n": 2, "list": ["a"], "big": "x" * 200_000},
    macros={"m0": "{{ ds }}"} | {f"m{n + 1}": f"{{{{ m{n} }}}}{{{{ m{n} }}}}" for n in range(40)},
)


def render_here(source):
    return render_field(Job(Template(source, shell=True), FACTS, 1), STORE, Budget(QUICK))


@pytest.fixture
def workers(monkeypatch):
    """The processes that get started, each with its environment."""
    started, start = {}, asyncio.create_subprocess_exec

    async def record(*command, **options):
        process = await start(*command, **options)
        started[process] = options["env"]
        return process

    monkeypatch.setattr(asyncio, "create_subprocess_exec", record)
    return started


@pytest.mark.parametrize(
    "source",
    [
        "{{ ds }} {{ params.n * 2 + 1 }} {{ dag_run.conf.get('a', 'b') }} {{ ds[:4] ~ ds.replace('-', '') }}",
        "{{ data_interval_end.in_timezone('Asia/Seoul').subtract(days=1).strftime('%Y/%m/%d') }}",
        "{{ macros.ds_add(ds, -1) }} {{ macros.ds_format(ds, '%Y-%m-%d', '%Y') }} {{ m2 }}",
        "{{ macros.datetime.utcnow() + macros.timedelta(minutes=5) }}",
        "{{ (logical_date - macros.dateutil.relativedelta.relativedelta(months=1)) | ds_nodash }}",
        "{{ var.json.v.a }} {{ var.value.get('x', 1) }} {{ conn.c.get_uri() }} {{ ti.xcom_pull(task_ids='up') }}",
        "{% set n = params.n %}{% if n > 1 and x is undefined %}{{ params.list | join(',') | upper }}{% endif %}",
        "{{ params.list | tojson }} {{ params.x | default('y') | raw }} {{ params.big }}",
    ],
)
async def test_everyday_templates_need_no_worker(source):
    assert render_here(source).text.value


@pytest.mark.parametrize(
    "source",
    [
        "{{ 'a' * 999999999 }}",
        "{{ 9 ** 9 ** 9 }}",
        "{{ '%999999999d' % 1 }}",
        "{{ '{:999999999}'.format(1) }}",
        "{{ 'a'.ljust(999999999) }}",
        "{{ 'a' | center(999999999) }}",
        "{{ [1] | tojson(999999999) }}",
        "{{ lipsum(999999999) }}",
        "{{ params.big.replace('x', params.big[:9999]) }}",
        "{{ params.big | join(params.big[:9999]) }}",
        "{{ m40 }}",
        pytest.param("{{ '\\\\'" + " | tojson" * 40 + " }}", id="escaping"),
        pytest.param("{% set a = ds %}" + "{% set a = a ~ a %}" * 40, id="doubling"),
        pytest.param("{% set a = 9 %}" + "{% set a = a * a %}" * 40, id="squaring"),
        pytest.param("{% set a = 1 %}" + "{% set a = (a, a) %}" * 40 + "{{ params[a] }}", id="nesting"),
        ENDLESS,
    ],
)
async def test_costly_templates_are_not_run_in_this_process(source):
    with pytest.raises(TooCostly):
        render_here(source)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("{{ 'a' * (2 ** 20 + 1) }}", "1 MiB"),
        ("{{ 'é' * 600000 }}", "1 MiB"),
        ("{% for a in range(100000) %}{{ params.big }}{% endfor %}", "1 MiB"),
        pytest.param(
            "{{ 'a' * params.n ** 30 }}", "MiB", marks=pytest.mark.skipif(sys.platform != "linux", reason="rlimit")
        ),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "calls itself"),
        ("{% for a in range(1001) %}{{ a ~ ' ' }}{% endfor %}", "1,000"),
    ],
)
async def test_a_template_past_a_limit_is_refused_and_the_next_one_renders(renderer, source, said):
    with pytest.raises(TemplateError, match=said):
        await render(renderer, source, FACTS, shell=True)
    assert len(await text(renderer, "{{ 'a' * 2 ** 20 }}")) == 2**20


async def test_all_fields_together_have_a_limit(renderer):
    with pytest.raises(TemplateError, match="8 MiB"):
        await renderer.render({str(n): Template("{{ params.big }}") for n in range(50)}, FACTS, STORE)


async def test_one_dags_endless_templates_leave_other_dags_rendering(renderer):
    first, *queued = (asyncio.create_task(render(renderer, ENDLESS)) for _ in range(pool.WORKERS + 1))
    await asyncio.sleep(0)
    assert await text(renderer, IN_A_WORKER + "{{ dag.dag_id }}", facts(dag_id="other")) == "other"
    assert not any(task.done() for task in queued)
    for task in queued:
        task.cancel()
    with pytest.raises(TemplateError, match="limit of 2 seconds"):
        await first


async def test_one_namespaces_endless_templates_leave_another_rendering_even_a_dag_of_the_same_name(renderer):
    names = ["sales", *map(str, range(pool.WORKERS))]
    endless = [asyncio.create_task(render(renderer, ENDLESS, facts(dag_id=name))) for name in names]
    await asyncio.sleep(0)
    assert await text(renderer, IN_A_WORKER + "{{ dag.dag_id }}", store=Store(namespace="other")) == "sales"
    assert not any(task.done() for task in endless)
    for task in endless:
        task.cancel()


async def test_a_worker_is_killed_at_the_deadline(workers, monkeypatch):
    monkeypatch.setattr(pool, "WALL_SECONDS", 0.01)
    with pytest.raises(TemplateError, match="time to render"):
        await render(Renderer(), ENDLESS)
    assert [await worker.wait() for worker in workers] == [-9]


async def test_a_worker_starts_late_is_told_little_and_stops_when_idle(workers, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.01)
    monkeypatch.setenv("TRADEWIND_FERNET_KEY", "key")
    renderer, store = Renderer(), Store({"a": Value("1"), "b": Value("2")})
    await render(renderer, "{{ ds }}")
    assert not workers
    assert await text(renderer, "{% for i in range(3) %}{{ var.value.a }}{% endfor %}", store=store) == "111"
    assert store.asked == ["a"]
    [(worker, environment)] = workers.items()
    assert "TRADEWIND_FERNET_KEY" not in environment
    await asyncio.wait_for(worker.wait(), 30)


async def test_a_worker_ends_with_its_input_and_is_replaced(workers):
    renderer = Renderer()
    await render(renderer, IN_A_WORKER)
    [worker] = workers
    worker.stdin.close()  # as the death of its parent would
    assert await asyncio.wait_for(worker.wait(), 30) == 0
    assert await text(renderer, IN_A_WORKER + "a") == "a"
    await renderer.close()
    assert [worker.returncode for worker in workers] == [0, -9]


async def test_a_worker_that_cannot_start_is_a_template_error(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "gone"))
    with pytest.raises(TemplateError, match="No such file"):
        await render(Renderer(), IN_A_WORKER)
