"""What a change to a resource does to the engine."""
