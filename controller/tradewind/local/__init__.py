"""The engine's edges on a laptop: resources from files, tasks as child processes."""
