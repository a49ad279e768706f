import sys

import pytest

from tradewind.definition.compile import compile_dag
from tradewind.definition.problems import Invalid
from tradewind.sdk.main import call_code


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # to be put back
    assignment = {"callable": None, "resume": None}
    return lambda source, **kwargs: call_code(assignment | {"source": source, "kwargs": kwargs}, {}, list)[0]


def problems(**python):
    with pytest.raises(Invalid) as raised:
        compile_dag("d", {"tasks": [{"id": "a", "python": python}]})
    return [(problem.line, str(problem)) for problem in raised.value.problems]


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("from math import *\nx = pi", None),
        ("from math import *\nreturn floor(pi)", 3),
        ("given += 1\nreturn given", 2),
        ("count: int = 0\ndef add():\n    global count\n    count += given\nadd()\nreturn count", 1),
        ("import pickle\ndef f(): pass\nreturn pickle.loads(pickle.dumps(f)) is f", True),
        ("import dataclasses\n@dataclasses.dataclass\nclass A:\n    x: int\nreturn A(3).x", 3),
        ("if given:\n    x: int = 1 if given else 2\nreturn x", 1),
        ("try:\n    return 1\nexcept:\n    return 2", 1),
        ("return [x + given for x in range(2)], __name__", ([1, 2], "__main__")),
        ("text = '''a\n  b'''\r\nreturn text", "a\n  b"),
    ],
)
def test_a_source_behaves_as_a_script_that_may_return(run, source, result):
    assert run(source, given=1) == result


@pytest.mark.parametrize(
    ("python", "line", "complaint"),
    [
        ({"source": "x = 1\nif x\n    pass"}, 2, "source: is not valid Python: expected ':'"),
        ({"source": "return 1\nbreak"}, 2, "'break' outside loop"),
        ({"source": "return 1\nyield"}, None, "'yield' outside function"),
        ({"source": "(" * 500}, 1, "is not valid Python"),
        ({"source": "x = 1\nprint('{{ params.x }}')"}, 2, "no value can become code; put {{ params.x }} in `kwargs`"),
        ({"source": "pass", "kwargs": {"a-b": 1}}, None, "kwargs.a-b: cannot be a variable"),
        ({"source": "pass", "kwargs": {"a": ["{{ nope }}"]}}, 1, "kwargs.a[0]: 'nope' is undefined"),
        ({"callable": "jobs.load"}, None, "write it as package.module:function"),
        ({"callable": "jobs:{{ params.f }}"}, None, "does not name a function"),
        ({"callable": "a:b", "source": "pass"}, None, "cannot be set together"),
    ],
)
def test_a_mistake_is_named_with_its_line(python, line, complaint):
    [(found_line, text)] = problems(**python)
    assert (found_line, complaint in text) == (line, True), text


def test_doubled_braces_that_are_plain_python_are_allowed():
    source = "# not {{ ds }}\nreturn f'{{x}}' + '{{0}}'.format() + '{' '{ ds }}'"
    assert compile_dag("d", {"tasks": [{"id": "a", "python": {"source": source}}]}).tasks["a"].body.source == source
