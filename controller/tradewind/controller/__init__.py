"""The controller process: where the engine, Kubernetes, the API and monitoring are put together."""
