"""The paths in a repository that mean something to Dietrich or to a coding agent."""

SETTINGS_FILE = ".dietrich.toml"
NOTES = ".dietrich-notes"
"""In an agent's checkout, this folder holds the pages of Dietrich's memory."""
SCRATCH = ".dietrich-scratch"
"""In an agent's checkout, this folder is for files that are no part of the change."""
AGENT_SETTINGS = (
    f"{NOTES}/", ".claude/", ".codex/", ".agents/", ".gemini/", ".qwen/", ".opencode/", ".hermes/", ".cursor/",
    ".mcp.json", "opencode.json*", ".aider*", ".cursorrules", ".hermes.md",
    ".github/copilot*", ".github/hooks/", ".github/mcp.json",
    "AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md", "QWEN.md",
)  # fmt: skip
