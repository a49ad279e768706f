"""What the leader keeps in memory."""
