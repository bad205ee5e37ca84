"""Formats verdicts and events for people and for programs."""
