"""Each rule is a module with `check(trial)`, which yields findings."""
