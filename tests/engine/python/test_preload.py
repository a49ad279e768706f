"""Tasks that fork from a parent that has their libraries loaded, as on a worker."""

import json

from tests.engine.command import tasks_of, tradewind, write_dag
from tests.engine.up import document


def run(folder, preload, source, **settings):
    (pool := folder / "pool.yaml").write_text(document("WorkerPool", "warm", preload=preload))
    task = {"id": "t", "workerPool": "warm", "python": {"source": source}, **settings}
    dag = write_dag(folder, json.dumps({"maxActiveTasks": 1, "tasks": [task]}))
    return tradewind("run", dag, pool, "-o", "json", env={"PYTHONPATH": str(folder)})


def test_a_library_is_imported_once_and_each_task_gets_a_clean_copy(tmp_path):
    (tmp_path / "heavy.py").write_text(f"seen = []; print('imported', file=open({str(tmp_path / 'imports')!r}, 'a'))")
    done = run(
        tmp_path, ["heavy"], "import heavy; heavy.seen.append(1); assert heavy.seen == [1]", expand={"n": [1, 2, 3]}
    )
    assert (done.returncode, (tmp_path / "imports").read_text()) == (0, "imported\n")


def test_a_file_that_a_task_leaves_open_is_written_out(tmp_path):
    (tmp_path / "mine.py").write_text(f"file = open({str(tmp_path / 'out')!r}, 'w'); file.write('kept')")
    assert (run(tmp_path, [], "import mine").returncode, (tmp_path / "out").read_text()) == (0, "kept")


def test_a_failing_preload_is_the_tasks_reason(tmp_path):
    done = run(tmp_path, ["no_such_library"], "pass")
    assert "cannot be preloaded: ModuleNotFoundError: No module named 'no_such" in tasks_of(done)["t"]["reason"]


def test_a_task_leaves_the_parents_temporary_folder_and_the_run_ends_quietly(tmp_path):
    (tmp_path / "heavy.py").write_text("import tempfile; folder = tempfile.TemporaryDirectory()")
    done = run(tmp_path, ["heavy"], "import heavy, os; os.listdir(heavy.folder.name)", expand={"n": [1, 2]})
    assert (done.returncode, "Traceback" in done.stderr) == (0, False)


def test_a_library_sees_a_variable_of_the_task_that_it_reads_as_it_is_imported(tmp_path):
    (tmp_path / "heavy.py").write_text("import os; stage = os.getenv('STAGE', 'test')")
    done = run(tmp_path, ["heavy"], "import heavy; return heavy.stage", env={"STAGE": "production"})
    assert tasks_of(done)["t"]["result"] == "production"
