"""Finding the API and calling it. Nothing here imports the engine or a Kubernetes library, as both load slowly."""
