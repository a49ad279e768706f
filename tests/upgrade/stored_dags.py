"""Run with the released code: prints, as JSON, each valid DAG in the files and folders named, in its stored form."""

import json
import sys
from pathlib import Path

if __name__ == "__main__":
    from tradewind.local import admitted

    assert Path(admitted.__file__).is_relative_to(Path.cwd()), admitted.__file__
    dags = [
        {"id": dag.dag_id, "version": dag.version, "source": dag.source.decode(), "upstream": dag.graph.upstream}
        for path in sys.argv[1:]
        for dag in (each.value for each in admitted.load_admitted([Path(path)]).documents if each.kind == "DAG")
    ]
    json.dump(dags, sys.stdout)
