"""State in a Kubernetes API server."""
