"""`python launch.py TREE DATABASE ARGUMENTS...` runs the `tradewind` command of the source tree TREE.

DATABASE is `sqlite`, or the URL of a Postgres that takes the place of the state folder's SQLite.
"""

import os
import sys
from pathlib import Path

if __name__ == "__main__":
    _, tree, database, *sys.argv[1:] = sys.argv
    source = os.environ["PYTHONPATH"] = f"{tree}/controller"  # for Python tasks
    sys.path.insert(0, source)

    from tradewind.cli import main
    from tradewind.store.database import Database

    assert Path(main.__file__).is_relative_to(source), main.__file__
    if database != "sqlite":
        at = Database.at
        Database.at = lambda address: at(database)
    main.main()
