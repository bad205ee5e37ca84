"""Reads source in any language through its syntax tree."""
