"""Speaking to any Kubernetes API server: what the store and workload clusters share."""
