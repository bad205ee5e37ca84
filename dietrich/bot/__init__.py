"""The CI bot: judges a pull request, and says so on it."""
