"""The user's own settings for Codex, which are passed in again on its command line."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import quote

# --ignore-user-config keeps a repository's MCP servers from starting. It also drops these.
_KEPT = re.compile(
    r"model(_provider|_providers|_reasoning_\w+|_verbosity|_context_window)?|service_tier|\w+_base_url|oss_provider"
    r"|analytics|feedback|otel|check_for_update_on_startup|cli_auth_credentials_store|forced_\w+"
    r"|web_search|shell_environment_policy"
)
_CORE_VARIABLES = ("PATH", "HOME", "SHELL", "USER", "LOGNAME", "TMPDIR", "LANG", "LC_*")
_EXPORTERS = {"exporter": "LOGS", "trace_exporter": "TRACES", "metrics_exporter": "METRICS"}


def read(env: Mapping[str, str]) -> dict[str, Any]:
    try:
        text = (Path(env.get("CODEX_HOME") or Path.home() / ".codex") / "config.toml").read_text(encoding="utf-8-sig")
        config = tomllib.loads(text)
    except (OSError, ValueError):
        return {}
    config |= config.get("profiles", {}).get(config.get("profile"), {})
    switched_off = {f"features.{name}": False for name, on in config.get("features", {}).items() if on is False}
    return {key: value for key, value in config.items() if _KEPT.fullmatch(key)} | switched_off


def take_credentials(settings: dict[str, Any]) -> dict[str, str]:
    """Move tokens and headers from `settings` into the returned variables, because `ps` shows a command line."""
    variables: dict[str, str] = {}

    def variable_for(value: str) -> str:
        name = f"DIETRICH_PROVIDER_SECRET_{len(variables)}"
        variables[name] = value
        return name

    for provider in settings.get("model_providers", {}).values():
        if token := provider.pop("experimental_bearer_token", None):
            provider.setdefault("env_key", variable_for(token))
        for header, value in provider.pop("http_headers", {}).items():
            provider.setdefault("env_http_headers", {}).setdefault(header, variable_for(value))
    for key, signal in _EXPORTERS.items():
        exporter = settings.get("otel", {}).get(key)
        for transport in exporter.values() if isinstance(exporter, dict) else ():
            if pairs := [f"{header}={quote(value)}" for header, value in transport.pop("headers", {}).items()]:
                variables[f"OTEL_EXPORTER_OTLP_{signal}_HEADERS"] = ",".join(pairs)
    return variables


def hidden_variables(policy: Mapping[str, Any], env: Mapping[str, str]) -> list[str]:
    """Return patterns for what the user's `shell_environment_policy` hides from commands.

    The policy cannot be passed as it is, because a list of allowed names would also hide the checkout's variables.
    """
    patterns = {"exclude": list(policy.get("exclude", [])), "include": list(policy.get("include_only", []))}
    for pattern, action in policy.get("filters", {}).items():
        patterns[action].append(pattern)
    hidden = patterns["exclude"]
    if policy.get("ignore_default_excludes") is False:
        hidden += ["*KEY*", "*SECRET*", "*TOKEN*"]
    allowed = (patterns["include"] or ["*"]) if policy.get("inherit", "all") == "all" else []
    for name, value in env.items():
        if os.environ.get(name) == value and not _matches(name, [*_CORE_VARIABLES, *allowed]):
            hidden.append(name)
    return hidden


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name.upper(), pattern.upper()) for pattern in patterns)
