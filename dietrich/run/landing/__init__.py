"""Takes a tested tree through the commit hooks to a commit on a branch."""
