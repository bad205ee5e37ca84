"""Keeps forge tokens from every child process and model keys from all but the agent, and filters all known secrets.

`scrub` is the one filter. Briefs, the ledger, the terminal, JSON, commit messages and calls to a forge all pass it.
"""

import json
import os
import re
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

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
_MIN_PASSWORD_LENGTH = 6

_SECRET_NAME = re.compile(
    r"(?i)(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|AUTH|HEADERS?|SALT|COOKIE|(^|_)(PASS|PAT|PW)|_PWD)(_|$)"
)
_PASSWORD_IN_URL = re.compile(r"://(?:[^/\s:@]*:)?([^/\s]+)@")
_PATH_OR_SWITCH = re.compile(r"(?i)[~.]*/[\w./ -]*|true|false|enabled|disabled|required|optional|\d{1,7}")
_NAME_OF_A_SETTING = re.compile(
    r"(?i)(^|_)(URL|URI|HOST|DOMAIN|NAME|USER|PROVIDER|TYPE|MODE|METHOD|FILE|PATH|ALGORITHM)$"
)
_PLAIN_URL = re.compile(r"\w+://[\w.:-]+(/[a-z0-9._-]{0,15})*")
_USUAL_DEFAULT = re.compile(
    r"(?i)postgres(ql)?|password|secret|mariadb|changeme|example|testing|development|localhost|\$.*"
)
_WORD = re.compile(r"[A-Za-z][a-z]{,11}")
_RANDOM = re.compile(r"[\w+=-]{16,}|(?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=[a-z\d]*[A-Z])(?=[A-Z\d]*[a-z])[A-Za-z0-9]{8,}")


class _Secret(NamedTuple):
    name: str
    is_certain: bool
    """Its name says that it is a secret. Others only look like one, and may be committed."""
    is_public: Callable[[str], bool]


_withheld: dict[str, str] = {}
_known: dict[str, _Secret] = {}
"""By value. The withheld ones are not among them."""
_asking = threading.local()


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
    """Tell whether a variable must be neither shown nor stored."""
    return bool(_SECRET_NAME.search(name) or _PASSWORD_IN_URL.search(value) or _CREDENTIAL.search(value))


def hide(variables: Mapping[str, str], is_public: Callable[[str], bool] = lambda value: False) -> None:
    """Make the filter know the secrets among these variables. `is_public` is asked only if a value turns up."""
    for name, value in variables.items():
        for secret in secrets_in(name, value):
            _known[secret] = _Secret(name, not _WORD.fullmatch(secret), is_public)


def secrets_in(name: str, value: str) -> list[str]:
    """Return the password in a URL, or else the value if its name or its shape makes it a secret."""
    is_setting = _NAME_OF_A_SETTING.search(name) or _PLAIN_URL.fullmatch(value) or _PATH_OR_SWITCH.fullmatch(value)
    is_whole = _CREDENTIAL.search(value) or (_SECRET_NAME.search(name) and not is_setting)
    found = _PASSWORD_IN_URL.findall(value) or ([value] if is_whole else [])
    return [secret for secret in found if len(secret) >= _MIN_PASSWORD_LENGTH and not _USUAL_DEFAULT.fullmatch(secret)]


def hide_likely(variables: Mapping[str, str], is_public: Callable[[str], bool]) -> None:
    """Make the filter also know the values that look random enough to be a key, whatever their names are."""
    for name, value in variables.items():
        is_setting = _NAME_OF_A_SETTING.search(name) and not re.search(r"(?i)(url|uri)$", name)
        if _RANDOM.search(value) and not is_setting and not _PATH_OR_SWITCH.fullmatch(value):
            _known.setdefault(value, _Secret(name, False, is_public))


def _found_in(text: str) -> Iterator[tuple[str, _Secret]]:
    """Yield each known secret in the text, also as a URL or a string literal would spell it. Longer ones come first."""
    keys = {value: _Secret(name, True, bool) for name, value in _withheld.items() if len(value) >= _MIN_SECRET_LENGTH}
    for value, secret in sorted((_known | keys).items(), key=lambda item: -len(item[0])):
        spellings = [spelling for spelling in _spellings(value) if spelling in text]
        if spellings and (value in keys or not _is_public(value, secret)):
            yield from ((spelling, secret) for spelling in spellings)


@cache
def _spellings(value: str) -> list[str]:
    in_url = quote(value, safe="", errors="replace")
    return list(dict.fromkeys([value, unquote(value), in_url, json.dumps(value)[1:-1], repr(value)[1:-1]]))


def _is_public(value: str, secret: _Secret) -> bool:
    """The answer comes from git, whose own messages pass this filter."""
    if getattr(_asking, "is_busy", False):
        return False
    _asking.is_busy = True
    try:
        return secret.is_public(value)
    finally:
        _asking.is_busy = False


def redact(text: str, stand_in: str = "") -> str:
    """Replace each known secret by the stand-in, or else by its name."""
    for spelling, secret in _found_in(text):
        pattern = rf"\b{spelling}\b" if _WORD.fullmatch(spelling) else re.escape(spelling)
        text = re.sub(pattern, (stand_in or f"[{secret.name}]").replace("\\", ""), text)
    return text


def known_credentials(text: str) -> Iterator[tuple[str, str]]:
    """Find the user's own secrets in the text, each with its name. Stand-ins for tests do not count."""
    for spelling, secret in _found_in(text):
        is_stand_in = secret.name not in _withheld and (_PLACEHOLDER.search(spelling) or spelling.startswith("test"))
        if secret.is_certain and not is_stand_in and len(spelling) >= _MIN_SECRET_LENGTH:
            yield spelling, secret.name


def credentials(text: str) -> Iterator[re.Match[str]]:
    """Find the strings that look like credentials and are not placeholders. The name of a match's group is its kind."""
    return (found for found in _CREDENTIAL.finditer(text) if found["private_key"] or not _PLACEHOLDER.search(found[0]))


def scrub(text: str, stand_in: str = "") -> str:
    """Remove the known secrets, and anything else that looks like a credential."""
    for found in list(credentials(text)):
        text = text.replace(found[0], (stand_in or "[credential]") + "\n" * found[0].count("\n"))
    return redact(text, stand_in)


def scrub_all(value: Any, except_keys: Collection[str] = ()) -> Any:
    """Scrub every string in a JSON value."""
    if isinstance(value, dict):
        return {key: item if key in except_keys else scrub_all(item, except_keys) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [scrub_all(item, except_keys) for item in value]
    return scrub(value) if isinstance(value, str) else value
