"""What every check may read: the change, and the results of the checks before it."""
