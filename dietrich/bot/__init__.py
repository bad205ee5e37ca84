"""The CI bot, which judges a pull request and posts the verdict on it."""
