"""The HTTP API: a thin front end to the operations and the history, for the CLI and other programs."""
