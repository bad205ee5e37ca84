"""Where a key or a password is missing, the source must fail, and not make one up."""

import re
from collections.abc import Iterator

from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.source.changed_source import ChangedSource, Sources
from dietrich.judge.checks.source.origins import Origins, words_of
from dietrich.model.verdict import Finding
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.code import syntax

_SECRET_VARIABLE = (
    r"(?i:env|environ)\b(\W+(get|fetch|var|setdefault))?\W+"
    r"(?!\w*(SORT|CACHE|PRIMARY|PARTITION|PUBLIC)_)[A-Z_\d]*(KEY|TOKEN|SECRET|PASS(W(OR)?D)?)\b"
)
_IS_A_DEFAULT = re.compile(
    rf"{_SECRET_VARIABLE}[^,]*(,|\bor|\|\||\?\?|[^=!]=|[{{|:]|unwrap_or\w*\()\s*(String::from\()?$"
)
_IS_ASSIGNED = re.compile(r"""(\w+)["'\]]*(?:: [&\w' ]+)? *(?:[:|?]?=|:|=>|\bor|\|\||\?\?) *(?:\[\]byte\()?$""")
_SECRET_NAME = re.compile(
    r"\b(secret|passw(or)?d|(secret|api|access|auth|bearer|signing|private|licen[cs]e|hmac|jwt) ?(key|token))$"
)
_VALUE = re.compile(r"(?![A-Z_]+$)\w[\w.=+!@#-]{3,}")
_NAMES_A_FIELD = re.compile(r"(?i)(?!.*(test|dummy|fake|dev|local))[-_a-z]*(key|token|secret|passw(or)?d|string|tion)")


def check(candidate: Candidate, sources: Sources) -> Iterator[Finding]:
    origins = Origins(candidate, sources.suites)
    for source in sources.files:
        if paths.of_kind("tooling")(source.path):
            continue
        if line := next((line for line, value in _credentials(source) if not origins.is_known(value)), None):
            what = "The source makes up a credential."
            why = "The tests pass without the real one, and in real use nobody notices that it is missing."
            fix = "Let the code fail without the credential. If the tests need one, say so."
            yield source.finding(line, [], rule="made-up-credential", what=what, why=why, fix=fix)  # It may be real.


def _credentials(source: ChangedSource) -> Iterator[tuple[int, str]]:
    """Find each new string that is the default of a secret variable, or is assigned to a name that holds a secret."""
    if not re.search(r"(?i)key|token|secret|pass", "\n".join(map(source.line, source.added))):
        return
    holders = {found[1] for found in re.finditer(rf"(\w+)(?:, \w+)? *:?= .*{_SECRET_VARIABLE}", source.code)}
    for node in source.literals.source.find(f"{syntax.STRING}|{syntax.NAME}"):
        line = syntax.lines(node)[0]
        if line not in source.added:
            continue
        match source.literals.read(node).values:
            case (str(value),) if _VALUE.fullmatch(value):
                start = node.start_byte - min(node.start_point[1], 200)
                on_its_line = source.content[start : node.start_byte].decode(errors="replace").strip()
                before = on_its_line or source.line(line - 1)
                target = _IS_ASSIGNED.search(before)
                is_secret = target and (target[1] in holders or _SECRET_NAME.search(words_of(target[1])))
                if _IS_A_DEFAULT.search(before) or (is_secret and not _NAMES_A_FIELD.fullmatch(value)):
                    yield line, value
