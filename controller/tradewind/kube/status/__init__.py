"""What the controller says of each resource, and the one place that writes it."""
