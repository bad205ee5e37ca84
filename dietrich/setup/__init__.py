"""Helps the user to get started. These functions return data and print nothing."""
