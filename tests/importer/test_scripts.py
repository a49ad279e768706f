"""Imported scripts run as in Airflow, but no value from outside the file becomes a command."""

import json
import subprocess

import pytest

from tests.engine.command import TRADEWIND, tasks_of
from tests.importer.test_operators import POD_IMPORTS
from tests.servers import airflow

SHOW = "printf '<%s>'"
PARAMS = {"flags": "-l 'a b'", "none": "", "home": "$WHO/x", "word": "w", "say": "echo hi", "n": "1+2", "quote": "it's"}
# Each script, and what Airflow prints with those params.
SCRIPTS = {
    "SHOW {{ params.flags }} {{ params.none }} z": "<-l><a b><z>",
    "SHOW {{ dag_run.conf.get('flags', '1 2') }}": "<1><2>",
    "SHOW {{ params.home }} \"{{ params.home }}\" '{{ params.home }}'": "<me/x><me/x><$WHO/x>",
    "SHOW --to={{ params.word }} --{{ params.flags }}": "<--to=w><---l><a b>",
    "touch a.csv b.csv; SHOW {{ params.word | replace('w', '*.csv') }}": "<a.csv><b.csv>",
    'for x in {{ params.flags }}; do SHOW "$x"; done': "<-l><a b>",
    "X={{ params.word }} printenv X": "w",
    "env X={{ params.word }} timeout {{ params.n | length }}0 printenv X": "w",
    "[ {{ params.word }} = w ] && echo same": "same",
    "{{ params.say }} {{ params.word }}": "hi w",
    "nice -n 1 {{ params.say }}": "hi",
    'sh -c "{{ params.say }}"': "hi",
    'bash -c "echo {{ params.word }} {{ params.flags }}"': "w -l a b",
    "eval echo {{ params.home }}": "me/x",
    "echo $(( {{ params.n }} ))": "3",
    "cat <<'E'\n{{ params.flags }}\nE": "-l 'a b'",
    "cat <<E\n{{ params.home }}\nE": "me/x",
    r"""SHOW '{{ params.quote | replace("'", "'\\''") }}'""": "<it's>",
    "echo a {{ '| tr a b' if params.word else '' }}": "b",
    "{% set f = params.flags %}{% macro m(x) %}SHOW {{ x }}{% endmacro %}{{ m(f) }}": "<-l><a b>",
    "{% if params.none == 'x' %}echo no{% else %}{{ params.say }}{% endif %}": "hi",
    "SHOW {{ task.params.word }} {{ ti.xcom_pull('source') }}": "<w><-l><a b>",
}


@pytest.fixture
def run(tmp_path):
    def run(outcome, **conf):
        assert not outcome.errors
        (tmp_path / "d.yaml").write_text(outcome.yaml)
        command = [TRADEWIND, "run", "d.yaml", "-o", "json", "--conf", json.dumps(conf)]
        environment = airflow.environment(tmp_path / "airflow")
        return tasks_of(
            subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)
        )

    return run


def with_scripts(imported, scripts, **settings):
    tasks = (
        f"BashOperator(task_id='t{n}', bash_command={script.replace('SHOW', SHOW)!r}, env={{'WHO': 'me'}}) << source"
        for n, script in enumerate(scripts)
    )
    source = """source = BashOperator(task_id='source', bash_command='echo "{{ params.flags }}"')"""
    return imported("\n".join([source, *tasks]), f"schedule=None, params={PARAMS}", **settings)


def test_a_script_does_with_its_defaults_what_it_does_in_airflow_and_no_conf_makes_it_run_more(imported, run, tmp_path):
    outcome = with_scripts(imported, SCRIPTS)
    assert all("bash" in task for task in outcome.tasks.values())
    tasks = run(outcome)
    assert {script: tasks[f"t{n}"]["result"] for n, script in enumerate(SCRIPTS)} == SCRIPTS

    touch = f"touch {tmp_path / 'hit'}"
    for value in (
        f"x; {touch} #",
        f"$({touch})`{touch}`",
        f"x {touch}",
        touch,
        f"'\"\n{touch}\nE\n",
        f"-v 'a[$({touch})]' -o x",
    ):
        tasks = run(outcome, **dict.fromkeys(PARAMS, value))
        assert not (tmp_path / "hit").exists(), value
    assert "the DAG does not list this one" in tasks["t9"]["reason"]


def test_a_conf_is_split_into_words_and_not_evaluated(imported, run):
    outcome = with_scripts(imported, ["SHOW {{ params.flags }} {{ params.home }} --to={{ params.word }}"])
    tasks = run(outcome, flags="""a "b \\" c" d\\ e '' ; $WHO it's""", home="/data", word="x y")
    assert tasks["t0"]["result"] == """<a><b " c><d e><><;><$WHO><it's></data><--to=x y>"""


def test_each_value_gets_the_least_that_its_place_needs(imported):
    changed = {
        "ls {{ params.flags }}": "ls {{ params.flags | words }}",
        "ls {{ params.word if ds else '-l' }}": "ls {{ (params.word if ds else '-l') | words }}",
        "ls {{ params.home }}": "ls {{ params.home | code('$WHO/x') | words }}",
        "{{ params.say }}": "{{ params.say | code('echo hi', only=true) }}",
        "{{ var.value.dbt }} run": "{{ var.value.dbt | words }} run",
        "ls {{ '-l' if params.word }}": "ls {{ ('-l' if params.word) | raw }}",
        "sudo -u {{ params.word }} python3.12 x.py {{ params.word }}": (
            "sudo -u {{ params.word }} python3.12 x.py {{ params.word | words }}"
        ),
    }
    same = [
        "load {{ ds }} {{ macros.ds_add(ds, 1) }} {{ run_id }} {{ params.n | int }}",
        """echo "{{ dag_run.conf['x'] }}" '{{ params.say }}' > {{ params.word }}""",
        "{{ dag_run.conf['folder'] }}/run --day={{ dag_run.conf['day'] }}",
        "ssh {{ params.word }} load {{ dag_run.conf['x'] }}",
        "echo $(( {{ ti.xcom_pull('source') }} + 1 ))",
    ]
    _, *tasks = with_scripts(imported, [*changed, *same]).tasks.values()
    assert [task["bash"] for task in tasks] == [*changed.values(), *same]


def test_a_command_that_only_a_run_can_give_is_an_error_until_it_is_waived(imported):
    scripts = [
        "{{ dag_run.conf['cmd'] }} x",
        "{{ ti.xcom_pull('source') }}",
        "{{ var.value.cmd }}",
        'ssh host "cd /; {{ dag_run.conf.cmd }}"',
        "sudo python {{ dag_run.conf.args }}",
        "ls {{ params.home ~ ds }}",
        "echo {{ dag_run.conf.cmd }} | sh",
        "trap '{{ dag_run.conf.cmd }}' EXIT",
    ]
    outcome = with_scripts(imported, scripts)
    assert (outcome.specs, outcome.errors.count("--without pasted_code")) == ({}, len(scripts))
    outcome = with_scripts(imported, scripts, without=frozenset({"pasted_code"}))
    assert (outcome.tasks["t1"]["bash"], "raw" in outcome.yaml) == ("{{ ti.xcom_pull('source') | words }}", False)


def test_a_pods_shell_gets_values_in_variables(imported, run, tmp_path):
    script = SHOW + " {{ params.flags }} '{{ params.flags }}' {{ dag.dag_id }} > out"
    pod = "KubernetesPodOperator(task_id='t', image='x', cmds=['/bin/sh', '-ec'], arguments=[{!r}])".format
    dag = "schedule=None, params={'flags': '-l'}"
    run(imported(pod(script), dag, POD_IMPORTS), flags="a $(b)';")
    assert (tmp_path / "out").read_text() == "<a><$(b)';><a $(b)';><d>"
    looping = pod("{% for it in params.flags %}echo {{ it }};{% endfor %}")
    assert "would run {{ it }} as code" in imported(looping, dag, POD_IMPORTS).errors


def test_a_script_runs_in_a_new_folder_unless_it_has_a_cwd(imported, run, tmp_path):
    imported.write("data/mine.csv", "")
    outcome = imported(
        """
        BashOperator(task_id="new", bash_command="test -z $(ls -A) && mkdir -p a/b && chmod 500 a && pwd")
        BashOperator(task_id="skips", bash_command=f"pwd > {os.path.dirname(__file__)}/was; exit 99")
        BashOperator(task_id="given", bash_command="ls", cwd="data")
        BashOperator(task_id="templated", bash_command="ls", cwd="{{ params.word }}ta")
        BashOperator(task_id="empty", bash_command="rm d.py", cwd="{{ params.none }}", skip_on_exit_code=1)
        """,
        "schedule=None, params={'word': 'da', 'none': ''}",
        is_local=True,
    )
    tasks = run(outcome)
    assert {name: task["state"] for name, task in tasks.items() if task["state"] != "success"} == {
        "skips": "skipped",
        "empty": "failed",
    }
    assert tasks["given"]["result"] == tasks["templated"]["result"] == "mine.csv"
    folders = {tasks["new"]["result"], (tmp_path / "was").read_text().strip()}
    assert [(tmp_path / folder).exists() for folder in folders] == [False, False]


def test_scripts_that_stay_with_airflow_get_its_new_folder(imported, run, pythons, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    imported.write("mine.csv", "")
    package = "airflow" if imported.major == 2 else "airflow.providers.standard"
    outcome = imported(
        """
        BashSensor(task_id="sensor", bash_command="rm -f *.csv")
        task.bash(lambda: "rm -f *.csv", task_id="decorated")()
        BashOperator(task_id="native", bash_command="rm -f *.csv")
        """,
        before=f"from {package}.sensors.bash import BashSensor",
        is_local=True,
        python=pythons[imported.major],
    )
    assert {(task["state"], task["reason"]) for task in run(outcome).values()} == {("success", None)}
    assert (tmp_path / "mine.csv").exists()
