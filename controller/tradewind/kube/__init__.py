"""The engine's edges on a cluster: resources from kopf, tasks as Pods, status written back."""
