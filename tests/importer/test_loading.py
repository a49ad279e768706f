"""Which files load, and that one file harms no other."""

import zipfile

import psutil

from tests.engine.up import eventually
from tests.importer.support import source


def dag(imported, dag_id, before=""):
    tasks = "PythonOperator(task_id='t', python_callable=print)"
    return source(imported.major, tasks, before=before).replace("DAG('d'", f"DAG('{dag_id}'")


def files_of(outcome):
    return {dag_id: spec["tasks"][0]["airflow"]["file"] for dag_id, spec in outcome.specs.items()}


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_folder_is_read_as_airflow_reads_it(imported):
    imported.write(".airflowignore", "drafts\n")
    for name in ("drafts/a.py", ".hidden/b.py", "env/c.py"):
        imported.write(name, dag(imported, "ignored"))
    imported.write("env/pyvenv.cfg", "")
    imported.write("setup.py", "raise SystemExit('not to be run')")
    imported.write("shared/__init__.py", "")
    imported.write("team/nested.py", dag(imported, "nested", "import shared"))
    (imported.folder / "saved.py").write_bytes(b"\xef\xbb\xbf" + dag(imported, "saved").replace("\n", "\r\n").encode())
    with zipfile.ZipFile(imported.folder / "bundle.zip", "w") as bundle:
        bundle.writestr("zipped.py", dag(imported, "zipped", "import inside_the_zip; now = datetime.now()"))
        bundle.writestr("inside_the_zip/__init__.py", "")
    outcome = imported.everything()
    assert outcome.errors == ""
    assert files_of(outcome) == {"nested": "team/nested.py", "saved": "saved.py", "zipped": "bundle.zip"}
    assert not list(imported.folder.rglob("__pycache__"))


def test_a_file_that_crashes_prints_or_meddles_harms_no_other(imported):
    troubles = {
        "a_meddles": "DAG.validate = None; os.chdir('/'); os._exit(3)",
        "crashes": "import ctypes; ctypes.string_at(0)",
        "exits": "raise SystemExit(1)",
        "prints": "print('{\"index\": 0}' * 10**5); os.write(2, b'noise'); assert not __import__('sys').stdin.read()",
        "raises": "import missing_library",
        "syntax": "def",
        "well": "",
    }
    for name, before in troubles.items():
        imported.write(f"{name}.py", dag(imported, name, before))
    outcome = imported.everything()
    assert list(outcome.specs) == ["prints", "well"]
    errors = dict(line.split(": ", 2)[1:] for line in outcome.errors.splitlines() if line.startswith("error: "))
    assert list(errors) == ["a_meddles.py", "crashes.py", "exits.py", "raises.py", "syntax.py"]
    assert errors["a_meddles.py"] == "its process ended with exit code 3"
    assert errors["crashes.py"].startswith("its process ended with SIGSEGV (at crashes.py:")
    assert errors["raises.py"].startswith("ModuleNotFoundError: No module named 'missing_library' (at raises.py:")
    assert errors["syntax.py"].startswith("SyntaxError: invalid syntax (at syntax.py:")


def test_a_file_that_hangs_is_ended_with_what_it_started(imported, monkeypatch):
    monkeypatch.setattr(imported.loader, "seconds", 2)
    script = f"echo $$ > {imported.folder}/pid; exec sleep 600"
    imported.write("hangs.py", f"import subprocess; subprocess.run({script!r}, shell=True)  # an Airflow DAG")
    assert imported.everything().errors.startswith("error: hangs.py: it was still loading after 2 s (at hangs.py:1)")
    pid = int((imported.folder / "pid").read_text())
    eventually(lambda: has_ended(pid))


def test_a_change_imports_again_only_the_files_that_used_it(imported):
    imported.write("helper.py", "SCRIPT = 'one'")
    imported.write("job.sh", "one")
    imported.write(
        "a.py", source(imported.major, "BashOperator(task_id='t', bash_command=helper.SCRIPT)", before="import helper")
    )
    imported.write(
        "b.py", source(imported.major, "BashOperator(task_id='t', bash_command='job.sh')").replace("'d'", "'b'")
    )
    project = imported.project()
    project.refresh()

    def after_changing(name, text):
        imported.write(name, text)
        files = project.refresh([str(imported.folder / name)])
        return {dag_id: it["spec"]["tasks"][0]["bash"] for file in files for dag_id, it in file.resources.items()}

    assert after_changing("helper.py", "SCRIPT = 'two'") == {"d": "two"}
    assert after_changing("job.sh", "two") == {"b": "two"}
    assert after_changing("README.md", "") == {}
