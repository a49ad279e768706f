"""Everything that must survive a restart, in Postgres or SQLite."""
