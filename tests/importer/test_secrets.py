"""Passwords and tokens that a DAG file spells out, or puts where no task needs them."""

import pytest

from tests.importer.support import kept

HOLDING = [
    "bash_command='x', env={'PGPASSWORD': 'canary1'}",
    "bash_command=f'curl -H X-Auth:{API_TOKEN}'",
    "bash_command='psql postgres://me:canary3@db/sales'",
    "bash_command='psql postgres://me:1234/canary@db/sales'",
    "bash_command='MYSQL_PWD=canary4 mysql'",
    "bash_command='load --api-key canary5'",
    "bash_command='curl -H \"Authorization: Bearer canary6\"'",
    "bash_command='x', env={'A': Variable.get('slack_token', 'canary7')}",
    "bash_command='load {{ params.db_password }}'",
    "bash_command='script.sh'",
]
HARMLESS = [
    'PGPASSWORD="$1" psql postgres://me:$PW@db:5432/sales',
    'load --token "{{ var.value.token }}" --token-file /run/token --sort-key name',
    "kubectl get secret db-login",
    "run postgres_backup",
    "curl http://host:8080/notify?to=me@example.com docker://host:5000/app@sha256:0",
]


def test_a_task_that_holds_one_stays_with_airflow(imported):
    imported.write("script.sh", "export API_TOKEN='canary9'")
    outcome = imported(
        "\n".join(f"BashOperator(task_id='t{n}', {arguments})" for n, arguments in enumerate(HOLDING)),
        "schedule=None, params={'db_password': Param('canary8', type='string'), 'day': 1}",
        "API_TOKEN = 'canary2'",
    )
    assert outcome.tasks == {f"t{n}": kept(f"t{n}") for n in range(len(HOLDING))}
    assert outcome.spec["params"] == {"day": 1}
    assert "it holds a value of API_TOKEN, which the file sets" in outcome.notes
    assert "canary" not in outcome.yaml


def test_a_task_that_only_refers_to_one_is_native(imported):
    outcome = imported(
        "\n".join(f"BashOperator(task_id='refresh_{n}_token', bash_command={it!r})" for n, it in enumerate(HARMLESS)),
        before="DB_SECRET = 'db-login'\nADMIN_PASSWORD = 'backup'",
    )
    assert [task.get("bash") for task in outcome.tasks.values()] == HARMLESS


def test_prose_that_holds_one_is_left_out(imported):
    outcome = imported(
        "EmptyOperator(task_id='t', doc_md='Use ' + os.environ['TEAM_TOKEN'])",
        "schedule=None, description='Reads mysql://me:canary@db', doc_md='Fine'",
    )
    assert (outcome.spec["docMd"], "canary" in outcome.yaml) == ("Fine", False)
    assert "its doc_md is not kept, as it holds a value of the environment variable TEAM_TOKEN" in outcome.notes


def test_a_dataset_that_holds_one_is_an_error(imported):
    outcome = imported("EmptyOperator(task_id='t', outlets=[Dataset('x://host/' + os.environ['TEAM_TOKEN'])])")
    assert "task t: its outlets would hold a value of the environment variable TEAM_TOKEN" in outcome.errors
    assert "canary" not in outcome.yaml + outcome.errors


def test_no_note_or_error_quotes_one(imported):
    given = {"exported": {"api_key": "canary'1", "db": '{"url": "pg://me:12/canary@db", "pin_token": 987654}'}}
    before = """
        found = {"key": Variable.get("api_key") or None, "db": Variable.get("db") or None}
    """
    noted = imported("EmptyOperator(task_id=Variable.get(f'{found}id', '') or 't')", before=before, **given)
    assert "***" in noted.yaml
    said = noted.yaml + noted.notes
    for failing in ("int(found['key'])", "exit(found)", "raise GeneratorExit(found)", "int(os.getenv('TEAM_TOKEN'))"):
        said += (errors := imported(failing, before=before, **given).errors)
        assert "***" in errors
    assert ("canary" in said, "987654" in said) == (False, False)


@pytest.mark.parametrize(
    ("arguments", "dag", "field"),
    [
        ("task_id='for_' + secret", "", "id"),
        ("task_id='t', pool=secret", "", "pool"),
        ("task_id='t', email=secret + '@example.com'", "", "email"),
        ("task_id='t'", ", tags=[secret]", "tags"),
        ("task_id='t'", ", params={secret: 1}", "params"),
        ("task_id='t'", ", default_args={'owner': secret}", "owner"),
    ],
)
def test_a_dag_that_cannot_do_without_one_is_refused(imported, arguments, dag, field):
    outcome = imported(
        f"BashOperator({arguments}, bash_command='x')",
        f"schedule=None{dag}",
        "secret = Variable.get('db_password') or None",
        var={"db_password": "canary"},
    )
    assert f"its {field} would hold a value of the Variable db_password" in outcome.errors
    assert (outcome.specs, "canary" in outcome.errors) == ({}, False)


@pytest.mark.parametrize(
    ("key", "value", "is_refused"),
    [("password_prod", "canary7", True), ("stripe_key", "4eC39HqLyjWD", True), ("partition_key", "customerId", False)],
)
def test_under_a_vague_name_the_value_decides(imported, key, value, is_refused):
    outcome = imported(f"EmptyOperator(task_id=Variable.get({key!r}))", var={key: value})
    assert (bool(outcome.errors), value in outcome.yaml + outcome.errors) == (is_refused, not is_refused)


def test_a_password_that_is_a_word_of_the_file_is_a_coincidence_in_an_id(imported):
    outcome = imported(
        "EmptyOperator(task_id='postgres')", before="bool(Variable.get('db_password'))", var={"db_password": "postgres"}
    )
    assert list(outcome.tasks) == ["postgres"]
