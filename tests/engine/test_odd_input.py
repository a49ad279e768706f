"""Whatever a task or a trigger hands over can be committed and read back: one refused row would stop every DAG."""

import json

import pytest

ODD = "nul\0 emoji\U0001f600 bidi\u202e"
RESULTS = {
    "nul": (json.dumps({ODD: ODD}), {ODD: ODD}),
    "text": (ODD, ODD),
    "half a pair": ('{"\\ud800": "\\udfff"}', '{"\\ud800": "\\udfff"}'),
    "infinite": ("1e999", "1e999"),
    "infinity": ("[-Infinity]", [float("-inf")]),
    "a commit's hash": ("12e4567", "12e4567"),
    "deep": ("[" * 600 + "]" * 600, "[" * 600 + "]" * 600),
}


def told_with_all_facts(http, script):
    """Until it is delivered, a notification whose URL is a template holds the conf and the results."""
    http.answer(503)
    hook = [{"webhook": http.url("/{{ ti.xcom_pull('t') is none }}")}]
    return {"tasks": [{"id": "t", "bash": script, "onSuccess": hook, "onFailure": hook}]}


async def delivered_after_a_restart(tw):
    await tw.restart(down_for="1m")
    return [row.state for row in tw.rows("notification")] == ["delivered"]


@pytest.mark.parametrize(("written", "kept"), RESULTS.values(), ids=RESULTS)
async def test_an_odd_result_is_kept_whole(tw, http, written, kept):
    tw.runner.mishaps.append(f"result '{written}'")
    await tw.run(told_with_all_facts(http, "exit 0"), 0)
    assert json.loads(tw.tasks()["t"].result) == kept
    assert await delivered_after_a_restart(tw)


async def test_an_odd_reason_is_stored_and_told(tw, http):
    tw.runner.mishaps.append(f"refuse {ODD} \ud800")
    await tw.run(told_with_all_facts(http, "exit 0"), 0)
    assert tw.tasks()["t"].reason == "nul\ufffd emoji\U0001f600 bidi\u202e ?"
    assert await delivered_after_a_restart(tw)


@pytest.mark.parametrize("conf", [{"z": 1, ODD: ODD}, {"deep": json.loads("[" * 252 + "]" * 252)}], ids=["odd", "deep"])
async def test_an_odd_conf_is_kept_whole_and_in_order(tw, http, conf):
    await tw.run(told_with_all_facts(http, "exit 0"), 0, conf=conf)
    assert list(tw.runs()[0].conf.items()) == list(conf.items())
    assert await delivered_after_a_restart(tw)


async def test_a_rendered_run_id_that_the_store_would_refuse_fails_only_its_task(tw):
    tw.dag("child", "tasks: [{id: t, empty: {}}]")
    await tw.run("tasks: [{id: t, triggerDag: {dagId: child, runId: 'x{{ params.x }}'}}]", conf={"x": "a\0b"})
    assert "runId is not allowed" in tw.tasks()["t"].reason


async def test_a_logical_date_at_the_end_of_time_is_refused_even_at_a_start(tw):
    tw.dag("d", "tasks: [{id: t, empty: {}, sla: 1d}]")
    await tw.kill()
    tw.trigger("d", "r", logicalDate="9999-12-31")
    await tw.restart()
    assert "outside the years" in tw.status("DAGRun", "r")["reason"]


@pytest.mark.parametrize("form", ["all: [%s]", "expression: \"'%s'\""])
async def test_a_dataset_key_too_long_for_an_index_is_refused(tw, form):
    (problem,) = tw.apply("DAG", "d", f"{{datasets: {{{form % ('𠀀' * 512)}}}, tasks: [{{id: t, empty: {{}}}}]}}")
    assert "1,024 bytes" in problem.message
