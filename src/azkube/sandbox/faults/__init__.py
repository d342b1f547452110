"""What `azkube sandbox fault` injects. `registry.py` lists the kinds."""
