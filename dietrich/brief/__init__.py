"""Turns a task into a contract."""
