"""What happens inside a turn: handlers that change the state, save records and ask for effects."""
