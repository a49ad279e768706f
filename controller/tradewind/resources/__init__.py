"""The custom resources as Pydantic models, from which the CRDs are generated."""
