"""Blobs, the cache and tasks' state."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_TIME = sa.DateTime(timezone=True)
_NEW_COLUMNS: dict[str, dict[str, type[sa.Text | sa.Integer]]] = {
    "task_instance": {"cache": sa.Text, "overtaken_by": sa.Text},
    "dag_version": {"bundle": sa.Text},
    "result": {"task_id": sa.Text, "blob": sa.Text},
    "log_chunk": {"blob": sa.Text, "blob_offset": sa.Integer, "blob_size": sa.Integer},
}


def upgrade() -> None:
    for table, columns in _NEW_COLUMNS.items():
        present = {column["name"] for column in sa.inspect(op.get_bind()).get_columns(table)}
        for name in [name for name in columns if name not in present]:
            op.add_column(table, sa.Column(name, columns[name]()))
    op.create_table(
        "blob",
        sa.Column("id", sa.Text(), primary_key=True),
        *_texts("namespace", "dag_id", "attempt", "place", nullable=False),
        sa.Column("piece_size", sa.Integer(), nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("sealed", sa.Boolean(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("digest", sa.Text()),
        sa.Column("manifest", sa.Text(), nullable=False),
        if_not_exists=True,
    )
    op.create_table(
        "blob_piece",
        sa.Column("blob", sa.Text(), primary_key=True),
        sa.Column("number", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        if_not_exists=True,
    )
    op.create_table(
        "cache_entry",
        *_texts("key", "variant", primary_key=True),
        sa.Column("reads", sa.Text(), nullable=False),
        sa.Column("run", sa.BigInteger(), nullable=False),
        *_texts("run_id", "task_id", nullable=False),
        sa.Column("made_at", _TIME),
        sa.Column("expires_at", _TIME),
        *_texts("result", "result_form", "outlet_events"),
        if_not_exists=True,
    )
    op.create_table(
        "task_state",
        *_texts("namespace", "dag_id", "task_id", "item", primary_key=True),
        sa.Column("at", _TIME, primary_key=True),
        sa.Column("run_id", sa.Text(), primary_key=True),
        *_texts("result", "result_form"),
        if_not_exists=True,
    )
    _index("blob_by_digest", "blob", "digest")
    _index("dag_version_by_bundle", "dag_version", "bundle", "bundle IS NOT NULL")
    _index("result_by_blob", "result", "blob", "blob IS NOT NULL")
    _index("cache_entry_by_run", "cache_entry", "run task_id")
    _index("cache_entry_to_purge", "cache_entry", "expires_at")
    _index("log_chunk_to_move", "log_chunk", "written_at", "blob IS NULL")
    _index("log_chunk_by_blob", "log_chunk", "blob", "blob IS NOT NULL")
    if op.get_bind().dialect.name == "postgresql":
        op.execute("ALTER TABLE blob_piece ALTER data SET STORAGE EXTERNAL")  # compressing would halve its speed


def _texts(*names: str, primary_key: bool = False, nullable: bool = True) -> list[sa.Column[str]]:
    return [sa.Column(it, sa.Text(), primary_key=primary_key, nullable=nullable and not primary_key) for it in names]


def _index(name: str, table: str, columns: str, where: str | None = None) -> None:
    condition = None if where is None else sa.text(where)
    op.create_index(
        name, table, columns.split(), if_not_exists=True, postgresql_where=condition, sqlite_where=condition
    )
