"""The ways to confine the project's own code. Only `local`, which confines nothing, exists so far."""
