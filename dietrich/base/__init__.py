"""Errors, text, locks and other basics that every package may use."""
