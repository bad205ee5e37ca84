"""Keeps forge tokens from every child process and model keys from all but the agent, and filters all known secrets.

`scrub` is the one filter. Briefs, the ledger, the terminal, JSON, commit messages and calls to a forge all pass it.
"""

import json
import os
import re
import threading
from base64 import b64encode
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote, quote_plus, unquote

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
_PATH_OR_SWITCH = re.compile(
    r"(?i)[~.]*/(?![a-z\d]{16})[\w./ -]*|true|false|enabled|disabled|required|optional|\d{1,7}"
)
_NAME_OF_A_SETTING = re.compile(
    r"(?i)(^|_)(URL|URI|HOST|DOMAIN|NAME|USER|PROVIDER|TYPE|MODE|METHOD|FILE|PATH|ALGORITHM)$"
)
_PLAIN_URL = re.compile(r"\w+://[\w.:-]+(/[a-z0-9._-]{0,15})*")
_USUAL_DEFAULT = re.compile(
    r"(?i)postgres(ql)?|password|secret|mariadb|changeme|example|testing|development|localhost"
    r"|\$([{(]|(?-i:[A-Z\d_]+|[a-z\d_]+)\b).*"  # This names a variable.
)
_WORD = re.compile(r"[A-Za-z][a-z]{,11}")
_RANDOM = re.compile(r"[\w+=-]{16,}|(?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=[a-z\d]*[A-Z])(?=[A-Z\d]*[a-z])[A-Za-z0-9]{8,}")

_WORDS_OR_SHORT_NUMBER = re.compile(r".{,3}|([A-Za-z][a-z]{,13}([A-Z][a-z]{2,})*|[A-Z]{,14})\d{,4}")
_SEPARATOR = re.compile(r"[^A-Za-z0-9]")
_CUT_MARKS = ("...", "…")
_MIN_FRAGMENT_AT_A_CUT = 10
_MIN_RANDOM_FRAGMENT = 12
_MIN_FRAGMENT_OF_WORDS = 16
_SAMPLE = 6
_STEP = _MIN_FRAGMENT_AT_A_CUT - _SAMPLE + 1
"""If a text is sampled at this distance, each fragment holds a whole sample."""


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


def _all_known() -> dict[str, _Secret]:
    keys = {value: name for name, value in _withheld.items() if len(value) >= _MIN_SECRET_LENGTH}
    return _known | {value: _Secret(name, True, lambda value: False) for value, name in keys.items()}


def known_names() -> set[str]:
    return {secret.name for secret in _all_known().values()}


def _found_in(text: str) -> Iterator[tuple[str, str, _Secret]]:
    """Yield each known secret in the text, as its spelling there and its value. Longer ones come first."""
    for value, secret in sorted(_all_known().items(), key=lambda item: -len(item[0])):
        spellings = [spelling for spelling in _spellings(value) if spelling in text]
        if spellings and not _is_public(value, secret):
            yield from ((spelling, value, secret) for spelling in spellings)


@cache
def _spellings(value: str) -> list[str]:
    """Return the value as a string literal, a URL, hex and base64 spell it."""
    raw = value.encode(errors="replace")
    found = [value, unquote(value), json.dumps(value)[1:-1], repr(value)[1:-1], raw.hex()]
    for in_url in (quote(raw), quote(raw, safe=""), quote(raw, safe="!*'()"), quote_plus(raw)):
        found += [in_url, re.sub("%..", lambda escape: escape[0].lower(), in_url)]
    for offset in range(3):
        # Base64 spells three bytes at a time. The characters at both ends also depend on the bytes around the value.
        encoded = b64encode(bytes(offset) + raw).decode()[(0, 2, 3)[offset] : (offset + len(raw)) * 4 // 3]
        found += [encoded, encoded.replace("+", "-").replace("/", "_")]
    return list(dict.fromkeys(found))


@lru_cache(maxsize=1)
def _samples(values: tuple[str, ...]) -> dict[str, list[tuple[str, str, int]]]:
    """Map each short substring of a spelling to the value, the part of the spelling that has it, and its place there.

    A part has no quote, backslash or line break, so that the text keeps its lines and its JSON stays valid.
    """
    found: dict[str, list[tuple[str, str, int]]] = {}
    for value in values:
        for part in dict.fromkeys(re.findall(r"""[^"'\\\r\n]+""", "\n".join(_spellings(value)))):
            for at in range(len(part) - _SAMPLE + 1):
                if len(set(sample := part[at : at + _SAMPLE])) > 1:
                    found.setdefault(sample, []).append((value, part, at))
    return found


def _fragments(text: str) -> Iterator[tuple[int, int, _Secret]]:
    """Yield the start and the end of each long piece of a known secret. More secrets do not make this slower."""
    known = _all_known()
    samples = _samples(tuple(known))
    done = 0
    for at in range(0, len(text) if samples else 0, _STEP):
        for value, part, place in samples.get(text[at : at + _SAMPLE], ()):
            if at < done:
                break
            start = at - _common_length(text[max(done, at - place) : at][::-1], part[:place][::-1])
            end = at + _common_length(text[at : at + len(part) - place], part[place:])
            if text[start - 1 : start] == "\\":  # The first character belongs to an escape such as \n.
                start += 1
            is_at_a_cut = text.endswith(_CUT_MARKS, 0, start) or text.startswith(_CUT_MARKS, end)
            fragment = text[start:end]
            secret = known[value]
            if not _gives_away(fragment, part, value, is_at_a_cut):
                continue
            if not _is_public(value, secret) and not _is_public(fragment, secret):
                done = end
                yield start, end, secret


def _common_length(first: str, second: str) -> int:
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071


def _gives_away(fragment: str, part: str, value: str, is_at_a_cut: bool) -> bool:
    """Words, such as a key's prefix or a host's name, are also ordinary text. They count only in a passphrase."""
    if len(fragment) < _MIN_FRAGMENT_AT_A_CUT:
        return False
    before, _, after = part.partition(fragment)
    # A piece may look like a word by chance, so the words in which it begins and ends are judged whole.
    first = _SEPARATOR.split(before + fragment[0])[-1][:-1]
    last = _SEPARATOR.split(fragment[-1] + after)[0][1:]
    if _looks_random(first + fragment + last):
        return is_at_a_cut or len(fragment) >= _MIN_RANDOM_FRAGMENT
    is_long = len(fragment) >= max(_MIN_FRAGMENT_OF_WORDS, len(value) / 2)
    return (is_at_a_cut or is_long) and not _looks_random(value)


def _looks_random(text: str) -> bool:
    return not all(map(_WORDS_OR_SHORT_NUMBER.fullmatch, _SEPARATOR.split(text)))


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
    """Replace each known secret, and each long piece of one, by the stand-in or else by its name."""

    def label(secret: _Secret) -> str:
        return (stand_in or f"[{secret.name}]").replace("\\", "")

    for spelling, _, secret in _found_in(text):
        pattern = rf"\b{spelling}\b" if _WORD.fullmatch(spelling) and spelling in _known else re.escape(spelling)
        text = re.sub(pattern, label(secret), text)
    pieces = []
    done = 0
    for start, end, secret in _fragments(text):
        pieces += [text[done:start], label(secret)]
        done = end
    return "".join([*pieces, text[done:]])


def known_credentials(text: str) -> Iterator[tuple[str, str]]:
    """Find the user's own secrets in the text, each with its name. Stand-ins for tests do not count."""
    for spelling, value, secret in _found_in(text):
        is_stand_in = secret.name not in _withheld and (_PLACEHOLDER.search(value) or value.startswith("test"))
        if secret.is_certain and not is_stand_in and len(value) >= _MIN_SECRET_LENGTH:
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
