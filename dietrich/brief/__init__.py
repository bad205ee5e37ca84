"""Surveys the repository, drafts the contract and writes the prompts."""
