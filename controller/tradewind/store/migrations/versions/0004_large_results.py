"""Large results get rows of their own, and an attempt's two outcomes say whose they are."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_ID = "'result:' || task_id || ':' || map_index"
_IS_LARGE = "result_form = 'json' AND length(result) > 65536"  # smaller ones can be read where they are


def upgrade() -> None:
    # SQLite commits a change of schema at once, so an interrupted upgrade may have made some of these.
    op.create_table(
        "result",
        sa.Column("run", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("encrypted", sa.Boolean(), nullable=False),
        if_not_exists=True,
    )
    only = sa.text("encrypted")
    op.create_index(
        "result_encrypted", "result", ["run", "id"], if_not_exists=True, postgresql_where=only, sqlite_where=only
    )
    columns = {column["name"] for column in sa.inspect(op.get_bind()).get_columns("attempt")}
    for old, new in (("stop_verdict", "stop_outcome"), ("outcome", "reported_outcome")):
        if old in columns:
            op.alter_column("attempt", old, new_column_name=new)

    # The JSON is ASCII, so its length is its size, and a task's id needs no escape.
    run = op.get_bind().exec_driver_sql
    run(f"INSERT INTO result SELECT run, {_ID}, length(result), result, false FROM task_instance WHERE {_IS_LARGE}")
    entry = f"""'{{"return_value": [null, [], "' || {_ID} || '", ' || length(result) || ']}}'"""
    run(f"UPDATE task_instance SET result = {entry}, result_form = 'apart' WHERE {_IS_LARGE}")
