"""Points the real agent CLIs at the scripted model, with a dummy key and with telemetry and updates off."""

from pathlib import Path


def connect(name, env, url):
    home = Path(env["HOME"])
    if name == "claude":
        env |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy-model-key"}
    elif name == "codex":
        env["CODEX_API_KEY"] = "dummy-model-key"
        (home / ".codex").mkdir(exist_ok=True)
        (home / ".codex/config.toml").write_text(
            f'openai_base_url = "{url}/v1"\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n'
            "feedback.enabled = false\nfeatures.plugins = false\nfeatures.apps = false\n"
        )


def replace_file(name, path, content):
    """The model's steps. Claude Code must have read a file before it may overwrite it."""
    read = [{"tool": "Read", "input": {"file_path": path}}] if name == "claude" else []
    return [*read, {"write": path, "content": content}]
