"""Each stored DAG version says which format it is in."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("dag_version", sa.Column("format", sa.Integer(), nullable=False, server_default="1"))
