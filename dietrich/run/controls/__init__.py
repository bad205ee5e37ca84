"""What a person can do with a run: resume, accept, amend, undo or discard it."""
