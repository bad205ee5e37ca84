"""The ways to confine the project's own code. `registry.py` lists them."""
