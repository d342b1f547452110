"""What a Kubernetes cluster needs to be a home for azkube, and putting it there."""
