"""The adapters for forges. Each has one file, and all share one protocol and one HTTP client."""
