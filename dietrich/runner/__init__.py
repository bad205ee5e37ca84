"""Runs the project's commands. A `Job` says what to run, and the `Runner` turns it into a `Result`."""
