"""The controller's side of supervisors: the link to one, and pools of workers. Each host's runner is built on these."""
