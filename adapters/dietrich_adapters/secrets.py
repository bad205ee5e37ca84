"""Keeps forge tokens from every child process, model keys from all but the agent, and both out of logs."""

import os
import re
from collections.abc import Iterator, Mapping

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
_CREDENTIAL = re.compile(
    r"\b(?:(?P<AWS_key>(?:AKIA|ASIA)[A-Z0-9]{16}\b)|(?P<GitHub_token>gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{60,})"
    r"|(?P<GitLab_token>glpat-[\w-]{20,})|(?P<model_key>sk-(?:ant|proj|svcacct|or-v1)-[\w-]{32,}|sk-[A-Za-z0-9]{48}\b)"
    r"|(?P<Slack_token>xox[abprs]-\d[\w-]{20,})|(?P<Google_key>AIza[\w-]{35})|(?P<Stripe_key>[sr]k_live_\w{20,})"
    r"|(?P<registry_token>npm_[A-Za-z0-9]{36}\b|pypi-AgE[\w-]{50,}|hf_[A-Za-z]{34}\b)"
    r"|(?P<AWS_secret>(?i:aws_secret_access_key)\W{1,6}[A-Za-z0-9/+]{40}(?![\w/+])))"
    r"|(?P<private_key>-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----"
    r"(?:\s|\\n|[\"'])+(?:[\w/+=]{40,}(?:\s|\\n|[\"'])*)+)"
)
_PLACEHOLDER = re.compile(r"(?i)example|dummy|fake|placeholder|redacted|your[_-]|([^-\s])\1{7}")
_MIN_SECRET_LENGTH = 8  # A shorter value is a placeholder, and hiding it would garble ordinary words.

_SECRET_NAME = re.compile(r"(?i)(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|AUTH|HEADERS?)(_|$)")
_PASSWORD_IN_URL = re.compile(r"://[^/\s]+@")

_withheld: dict[str, str] = {}
_hidden: dict[str, str] = {}
"""The name of each secret that comes from the settings, by its value."""


def withheld() -> dict[str, str]:
    """Move the secrets out of this process's environment, where no child can inherit them, and return them all."""
    for name in list(os.environ):
        if FORGE_TOKEN.fullmatch(name) or MODEL_KEY.fullmatch(name):
            _withheld[name] = os.environ.pop(name)
    return dict(_withheld)


def environment() -> dict[str, str]:
    """Return the environment for a child that needs no secret."""
    withheld()
    return dict(os.environ)


def model_keys() -> dict[str, str]:
    return {name: value for name, value in withheld().items() if MODEL_KEY.fullmatch(name) and value}


def is_secret(name: str, value: str) -> bool:
    """Tell whether a variable that the user gave to an agent must be neither shown nor stored."""
    return bool(_SECRET_NAME.search(name) or _PASSWORD_IN_URL.search(value) or _CREDENTIAL.search(value))


def hide(variables: Mapping[str, str]) -> None:
    """Make `redact` hide the secrets among these variables too."""
    _hidden.update({value: name for name, value in variables.items() if is_secret(name, value)})


def redact(text: str) -> str:
    for name, value in [*_withheld.items(), *((name, value) for value, name in _hidden.copy().items())]:
        if len(value) >= _MIN_SECRET_LENGTH:
            text = text.replace(value, f"[{name}]")
    return text


def credentials(text: str) -> Iterator[re.Match[str]]:
    """Find the strings that look like credentials and are not placeholders. The name of a match's group is its kind."""
    return (found for found in _CREDENTIAL.finditer(text) if found["private_key"] or not _PLACEHOLDER.search(found[0]))


def scrub(text: str) -> str:
    """Remove the known secrets, and anything else that looks like a credential."""
    for found in list(credentials(text)):
        text = text.replace(found[0], "[credential]" + "\n" * found[0].count("\n"))
    return redact(text)
