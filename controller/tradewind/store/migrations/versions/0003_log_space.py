"""The space that logs take is kept in a row, which starts from the logs that there are."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "log_space",
        sa.Column("id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("used", sa.BigInteger(), nullable=False),
        if_not_exists=True,  # SQLite commits this at once, and the count that follows may be interrupted
    )
    op.execute("""
        INSERT INTO log_space (id, used)
        SELECT 1, coalesce(sum(
            stored_size + stored_size / 16 + CASE WHEN stored_size < 2048 THEN stored_size ELSE 2048 END + 400
        ), 0)
        FROM log_chunk
    """)
