"""What the engine shows of each resource: its status on a cluster, or a line on a terminal."""
