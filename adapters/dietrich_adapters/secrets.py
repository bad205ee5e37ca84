"""Keeps forge tokens from every child process, model keys from all but the agent, and both out of logs."""

import os
import re

FORGE_TOKEN = re.compile(
    r"DIETRICH_FORGE_TOKEN|(GITHUB|GH|GH_ENTERPRISE|GITHUB_ENTERPRISE|GITLAB|GL|GITEA|FORGEJO|CI_JOB)_TOKEN"
    r"|GITLAB_(API|ACCESS|PRIVATE)_TOKEN|ACTIONS_(RUNTIME|ID_TOKEN_REQUEST)_TOKEN|CI_REPOSITORY_URL"
    r"|CI_(REGISTRY|DEPENDENCY_PROXY)_PASSWORD"
)
MODEL_KEY = re.compile(
    r"(ANTHROPIC|ANTHROPIC_FOUNDRY|OPENAI|AZURE|AZURE_OPENAI|CODEX|GEMINI|GOOGLE|GOOGLE_GENERATIVE_AI|OPENROUTER"
    r"|DEEPSEEK|MISTRAL|GROQ|XAI|DASHSCOPE|NOUS|OPENCODE|COPILOT_PROVIDER|AIDER_OPENAI|AIDER_ANTHROPIC)_API_KEY"
    r"|ANTHROPIC_AUTH_TOKEN|CLAUDE_CODE_OAUTH_TOKEN|CODEX_ACCESS_TOKEN|COPILOT_GITHUB_TOKEN|AWS_BEARER_TOKEN_BEDROCK"
)
_SHORTEST = 8  # a shorter value is a placeholder, and hiding it would garble ordinary words

_withheld: dict[str, str] = {}


def withheld() -> dict[str, str]:
    """Move the secrets out of this process's environment, where no child can inherit them, and return them all."""
    for name in list(os.environ):
        if FORGE_TOKEN.fullmatch(name) or MODEL_KEY.fullmatch(name):
            _withheld[name] = os.environ.pop(name)
    return dict(_withheld)


def environment() -> dict[str, str]:
    """The environment for a child that needs no secret."""
    withheld()
    return dict(os.environ)


def model_keys() -> dict[str, str]:
    return {name: value for name, value in withheld().items() if MODEL_KEY.fullmatch(name) and value}


def redact(text: str) -> str:
    for name, value in _withheld.items():
        if len(value) >= _SHORTEST:
            text = text.replace(value, f"[{name}]")
    return text
