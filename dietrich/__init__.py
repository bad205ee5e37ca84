"""Dietrich delegates and reviews. The command line is the public interface; this package is private."""
