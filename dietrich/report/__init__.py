"""A verdict or an event, as people and programs read it."""
