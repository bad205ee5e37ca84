"""Makes checkouts outside the user's, with all that the project's commands need. It names no language."""
