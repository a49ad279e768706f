"""What users can do to a running engine. Each operation is written once, whichever front end calls it."""
