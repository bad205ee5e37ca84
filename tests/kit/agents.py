"""Points the real agent CLIs at the scripted model, with a dummy key and with telemetry and updates off.

So is what would download something. All else stays as a user has it.
"""

import json
import shutil
import subprocess
from pathlib import Path

KEY = "dummy-model-key"


def connect(name, env, url):
    home = Path(env["HOME"])
    if name == "claude":
        env |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY}
    elif name == "codex":
        env["CODEX_API_KEY"] = KEY
        (home / ".codex").mkdir(exist_ok=True)
        (home / ".codex/config.toml").write_text(
            f'openai_base_url = "{url}/v1"\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n'
            "feedback.enabled = false\n"
        )
    elif name == "gemini":
        env |= {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_MODEL": "gemini-2.5-pro"}
        quiet = {
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
        }
        save(home / ".gemini/settings.json", quiet | {"security": {"auth": {"selectedType": "gemini-api-key"}}})
    elif name == "opencode":
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
            "models": {"m1": {}},
        }
        config = {
            "provider": {"mock": provider},
            "enabled_providers": ["mock"],
            "model": "mock/m1",
            "share": "disabled",
        }
        env |= {f"OPENCODE_DISABLE_{what}": "1" for what in ("AUTOUPDATE", "MODELS_FETCH")}
        env["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)
    elif name == "aider":
        env |= {"OPENAI_API_KEY": KEY, "OPENAI_API_BASE": f"{url}/v1", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        env |= {"AIDER_MODEL": "openai/m1", "AIDER_EDIT_FORMAT": "diff"}
    elif name == "hermes":
        model = {
            "provider": "custom",
            "default": "m1",
            "base_url": f"{url}/v1",
            "api_key": KEY,
            "context_length": 128_000,
        }
        save(
            home / ".hermes/config.yaml",
            {
                "model": model,
                "security": {"tirith_enabled": False, "allow_lazy_installs": False},
            },
        )
    elif name == "qwen":
        env |= {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{url}/v1", "OPENAI_MODEL": "m1"}
        save(
            home / ".qwen/settings.json",
            {"general": {"enableAutoUpdate": False}, "privacy": {"usageStatisticsEnabled": False}},
        )
    elif name == "copilot":
        env |= {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_MODEL": "m1",
        }


def save(file, settings):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(settings))


def new_file(name, path, content):
    """The model's steps for a turn that makes one file."""
    if name == "aider":
        return [{"say": f"{path}\n```\n<<<<<<< SEARCH\n=======\n{content}>>>>>>> REPLACE\n```\n"}]
    tools = {
        "gemini": ("write_file", {"file_path": path, "content": content}),
        "qwen": ("write_file", {"file_path": "{cwd}/" + path, "content": content}),
        "opencode": ("write", {"filePath": path, "content": content}),
        "hermes": ("write_file", {"path": path, "content": content}),
        "copilot": ("create", {"path": "{cwd}/" + path, "file_text": content}),
    }
    step = {"tool": tools[name][0], "input": tools[name][1]} if name in tools else {"write": path, "content": content}
    return [step, {"say": "Done."}]


def shell(name, command):
    tools = {
        "gemini": "run_shell_command",
        "qwen": "run_shell_command",
        "opencode": "bash",
        "copilot": "bash",
        "hermes": "terminal",
    }
    return (
        {"tool": tools[name], "input": {"command": command, "description": "Run it"}}
        if name in tools
        else {"shell": command}
    )


def replace_file(name, path, content):
    """The model's steps. Claude Code must have read a file before it may overwrite it."""
    read = [{"tool": "Read", "input": {"file_path": path}}] if name == "claude" else []
    return [*read, {"write": path, "content": content}]


def search(name, pattern):
    tools = {"claude": "Grep", "gemini": "grep_search", "qwen": "grep_search", "hermes": "search_files"}
    if name == "codex":
        return shell(name, f"grep -rn '{pattern}' --include='*.py' .")
    return {"tool": tools.get(name, "grep"), "input": {"pattern": pattern}}


def read(name, path):
    tools = {
        "claude": ("Read", "file_path"),
        "qwen": ("read_file", "file_path"),
        "opencode": ("read", "filePath"),
        "hermes": ("read_file", "path"),
        "copilot": ("view", "path"),
    }
    # Codex has no tool for reading, and that of Gemini does not leave the checkout.
    return {"tool": tools[name][0], "input": {tools[name][1]: path}} if name in tools else shell(name, f"cat {path}")


def slow_shell(name, command):
    """The model's steps for a command that takes minutes. Some CLIs leave it to the model to ask for that time."""
    step = shell(name, command)
    if name == "codex":
        wait = {"session_id": "{process}", "chars": "", "yield_time_ms": 200_000}
        return [step, {"tool": "write_stdin", "input": wait}]
    step.get("input", {}).update({"qwen": {"timeout": 200_000}, "copilot": {"initial_wait": 200}}.get(name, {}))
    return [step]


def break_bubblewrap(project):
    """Imitate a system that allows no user namespaces."""
    program = project.root / "broken/bwrap"
    # Codex takes its own copy in place of one that cannot list its options.
    options = f'case $1 in --help | --version) exec {shutil.which("bwrap", path=project.env["PATH"])} "$1";; esac'
    refusal = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
    project.write({program: f"#!/bin/sh\n{options}\n{refusal}\n"})
    project.env["PATH"] = f"{program.parent}:{project.env['PATH']}"


def codex_hooks(project):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["codex", "app-server"], cwd=project.path, env=project.env, **options) as server:

        def ask(number, method, **params):
            print(json.dumps({"id": number, "method": method, "params": params}), file=server.stdin, flush=True)
            return next(answer["result"] for answer in map(json.loads, server.stdout) if answer.get("id") == number)

        ask(1, "initialize", clientInfo={"name": "test", "version": "1"})
        return ask(2, "hooks/list")["data"][0]["hooks"]


def trust_codex_hooks(project):
    """Record in the temporary HOME what a person does with /hooks."""
    hooks = codex_hooks(project)
    with Path(project.env["HOME"], ".codex/config.toml").open("a") as config:
        config.writelines(f'[hooks.state."{one["key"]}"]\ntrusted_hash = "{one["currentHash"]}"\n' for one in hooks)


def session(project, name, prompt, *flags):
    """Have the agent work in the user's own checkout, as the user would."""
    words = {
        "claude": ["-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "acceptEdits"],
        "codex": ["exec", "-s", "workspace-write", "-c", 'approval_policy="never"'],
    }
    return project.must(name, *words[name], *flags, stdin=prompt)
