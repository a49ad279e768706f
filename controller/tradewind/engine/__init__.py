"""The event loop: gather, decide, commit, act."""
