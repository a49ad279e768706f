"""Pure rules: facts and the time in, decisions and their reasons out. No I/O and no clock."""
