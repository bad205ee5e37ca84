"""The way from an issue to a run, and from a run to a pull request."""
