"""Short ways to write and compile a DAG."""

import pytest

from tradewind.definition.compile import compile_dag
from tradewind.definition.problems import Invalid


def task(task_id="a", **fields):
    return {"id": task_id, "bash": "true", **fields}


def dag(*tasks, **fields):
    return compile_dag("demo", {"tasks": list(tasks or [task()]), **fields})


def problems(*tasks, **fields):
    with pytest.raises(Invalid) as caught:
        dag(*tasks, **fields)
    return {problem.field: f"{problem.message}; {problem.fix}" for problem in caught.value.problems}
