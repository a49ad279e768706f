"""An attempt may run on a worker."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    if "worker" not in {column["name"] for column in sa.inspect(op.get_bind()).get_columns("attempt")}:
        op.add_column("attempt", sa.Column("worker", sa.Text()))
