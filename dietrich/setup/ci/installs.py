"""Tells what a CI job installs: an agent, and Dietrich himself, whom no package index has."""

import json
import re
from importlib.metadata import distribution
from typing import NamedTuple
from urllib.parse import urlsplit

from dietrich.model.settings import Settings, Variant


class CiAgent(NamedTuple):
    name: str
    package: str
    key: str
    """The variable with which it logs in."""


AGENTS = {
    "claude": CiAgent("claude", "@anthropic-ai/claude-code", "ANTHROPIC_API_KEY"),
    "codex": CiAgent("codex", "@openai/codex", "CODEX_API_KEY"),
    "gemini": CiAgent("gemini", "@google/gemini-cli", "GEMINI_API_KEY"),
}


def agent(settings: Settings) -> CiAgent | None:
    """Return None if the settings name an agent that the user must install."""
    name = _name(settings)
    variant = settings.agents.get(name) or Variant()
    return None if variant.command else AGENTS.get(variant.adapter or name)


def advice_on_agent(settings: Settings) -> str:
    name = _name(settings)
    variant = settings.agents.get(name) or Variant()
    if chosen := agent(settings):
        need = f"set the secret {chosen.key}"
    elif name == "command" or variant.command:
        need = "its job must be able to run your agent's command. Add what that needs at `# Install your agent here`"
    else:
        need = f"add a step that installs {variant.adapter or name} at `# Install your agent here`, and give it its key"
    optional = "dietrich-orders.yml carries out orders such as `/dietrich fix`, and dietrich-follow.yml follows"
    return f"{optional} his pull requests. Both are optional. For them, {need}."


def _name(settings: Settings) -> str:
    return (settings.agent or "claude").partition(":")[0]


def source_of_dietrich() -> str:
    """Return the git URL and commit that pip installed him from, if a job can fetch that. Credentials are left out."""
    record = json.loads(distribution("dietrich").read_text("direct_url.json") or "{}")
    control = record.get("vcs_info", {})
    url = urlsplit(record.get("url", ""))
    if control.get("vcs") != "git" or url.scheme not in ("https", "http", "ssh"):
        return ""
    host = url.netloc.rpartition("@")[2]
    # A job has no key for SSH, and forges serve the same path over HTTPS.
    site = f"https://{url.hostname}" if url.scheme == "ssh" else f"{url.scheme}://{host}"
    folder = f"#subdirectory={record['subdirectory']}" if "subdirectory" in record else ""
    found = f"git+{site}{url.path}@{control['commit_id']}{folder}"
    return found if re.fullmatch(r"[\w+:/@.~%#=-]+", found) else ""  # It goes into a shell command.


def advice_on_source(source: str, forge: str) -> str:
    if source:
        return f"The job installs Dietrich from {source}. If that needs a login, set the CI variable DIETRICH_SOURCE."
    advice = "Set the CI variable DIETRICH_SOURCE to where pip finds Dietrich: git+https://HOST/OWNER/dietrich@COMMIT."
    if forge == "github":
        advice += " A fork gets no variables, so also write that between the quotes at the top of dietrich.yml."
    return advice
