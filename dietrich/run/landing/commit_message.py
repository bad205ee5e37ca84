"""Writes the commit message from the contract, in the style of the recent commits. No model is called."""

import re
import textwrap
from pathlib import Path, PurePosixPath

from dietrich.base import text
from dietrich.git import Repo
from dietrich.model.contract import Contract
from dietrich.model.run import RunRecord
from dietrich_adapters.ecosystems import paths

LONGEST_SUBJECT = 72
SHORT_SUBJECT = 50
_TYPE_PREFIX = re.compile(r"[a-z]+(\([^)]*\))?!?: ")
_TICKET = r"(?<![A-Za-z\d])(?!(?:UTF|SHA|ISO|RFC|CVE|PEP|AES|IEEE)-)[A-Z][A-Z\d]+-\d+(?![A-Za-z\d])|(?<!\w)#\d+\b"
# Common conventions for a subject. `{lower}` and `{upper}` are its words, with a small or a capital first letter.
_FORMS = (
    "{type}: {lower}",
    "{type}({area}): {lower}",
    "{upper}",
    "{type}: {upper}",
    "{area}: {lower}",
    "[{area}] {upper}",
    "[{TYPE}] {upper}",
    "{TYPE}: {upper}",
    "{Type}: {upper}",
)
_FORMS_WITH_TICKET = (
    "{ticket} {upper}",
    "{ticket}: {upper}",
    "[{ticket}] {upper}",
    "{upper} ({ticket})",
    "{upper} [{ticket}]",
    "{type}({ticket}): {lower}",
    "{type}: {lower} ({ticket})",
    "{type}: {ticket} {lower}",
    "{type}: [{ticket}] {lower}",
    "{ticket} {type}: {lower}",
    "[{ticket}] {type}: {lower}",
    "{ticket} - {upper}",
)


def wordings(record: RunRecord, contract: Contract, changed: list[str], recent: list[str]) -> list[str]:
    """Return the message in the repository's style, and then others to try if a hook refuses that."""
    recent = [line for line in recent if line]
    subject = contract.subject or record.account.subject or contract.outcome
    first = re.split(r"(?<=[a-z)]{2}[.!?]) |\n", text.plain(subject).strip())[0]
    first = _harmless(record, " ".join(first.split()))
    ticket = _ticket(record, contract)
    fields = _fields(first, changed, ticket)
    usual_form = _usual_form_with_ticket(recent) if ticket else None
    subjects = [_filled(usual_form, fields, LONGEST_SUBJECT) if usual_form else _styled(first, changed, recent)]
    forms = [*_FORMS_WITH_TICKET, *_FORMS] if ticket else _FORMS
    subjects += [_filled(form, fields, size) for size in (LONGEST_SUBJECT, SHORT_SUBJECT) for form in forms]
    messages = [_message(record, contract, subject) for subject in subjects]
    if ticket:
        for line in (subjects[0], _filled(_FORMS[0], fields, LONGEST_SUBJECT)):
            messages.append(f"{_message(record, contract, line)}Refs: {ticket}\n")
    return list(dict.fromkeys(messages))


def with_proof(message: str, summary: str) -> str:
    """Add what green means as a trailer. It is folded, as git allows, because hooks limit a line's length."""
    trailer = textwrap.fill(f"Dietrich-Proof: {summary}", 72, subsequent_indent=" ") + "\n" if summary else ""
    return re.sub(
        r"(?m)^(Dietrich-Agent: .*\n)(Dietrich-Proof: .*\n( .*\n)*)?", lambda found: found[1] + trailer, message
    )


def is_sign_off_wanted(repo: Repo, by_setting: bool) -> bool:
    """The user asks for it with Dietrich's setting, with git's, or with that line in their commit template."""
    if by_setting or repo.config("format.signOff", "bool") == "true":
        return True
    template = Path(repo.root, repo.config("commit.template", "path"))
    return template.is_file() and _sign_off(repo.identity()) in text.read(template).splitlines()


def signed_off(message: str, signer: str) -> str:
    line = f"{_sign_off(signer)}\n"
    return message if message.endswith(line) else message + line


def _sign_off(signer: str) -> str:
    return f"Signed-off-by: {signer}"


def _message(record: RunRecord, contract: Contract, subject: str) -> str:
    why = " ".join(text.plain(contract.why or record.account.why).split())
    outcome = " ".join(text.plain(contract.outcome).split())
    reason = why or ("" if outcome.rstrip(".!").lower() in subject.lower() else outcome)
    body = [textwrap.fill(_harmless(record, text.clip(reason, 1500)), 72)] if reason else []
    if record.settings.include_dirty:
        body.append("This commit also holds the work that was uncommitted when the run began.")
    trailers = [f"Dietrich-Run: {record.number}", f"Dietrich-Agent: {record.agent}"]
    trailers += [f"Dietrich-Accepted: {text.one_line(text.plain(waiver), 200)}" for waiver in record.waivers]
    return "\n\n".join([subject, *body, "\n".join(trailers)]) + "\n"


def _harmless(record: RunRecord, words: str) -> str:
    """A forge obeys `Closes #7` in a commit, and a model that has read foreign text may repeat that."""
    return text.without_mentions(text.unlinked(words, record.task)) if record.issue else words


def _ticket(record: RunRecord, contract: Contract) -> str:
    """Find the ticket in the user's own words or in the branch's name. That of an earlier commit is never taken."""
    branch = record.branch or ""
    if named := re.search(_TICKET, "\n".join([record.task, *contract.steering, branch])):
        return named[0]
    if in_small_letters := re.search(r"(?:^|/)([a-z]{2,10}-\d+)[-_][a-z]", branch):
        return re.sub(r"^(ISSUE|GH|BUG|FIX)-", "#", in_small_letters[1].upper())
    number = re.search(r"(?:^|/)(\d+)-[a-z]", branch)
    return f"#{number[1]}" if number else ""


def _usual_form_with_ticket(recent: list[str]) -> str | None:
    """Return the form that most recent subjects have. A number at the end does not count, as forges add that."""
    anything = {"type": "[a-z]+", "lower": ".+", "upper": ".+", "ticket": f"(?:{_TICKET})"}
    subjects = [re.sub(r" \(#\d+\)$", "", line) for line in recent]
    for form in reversed(_FORMS_WITH_TICKET):  # The later forms are the more specific ones.
        pattern = re.sub(r"\\\{(\w+)\\\}", lambda field: anything[field[1]], re.escape(form))
        if _is_usual(f"^{pattern}$", subjects):
            return form
    return None


def _fields(subject: str, changed: list[str], ticket: str) -> dict[str, str]:
    if ticket:
        subject = re.sub(rf"^\[?{re.escape(ticket)}\b\]?[-: ]*|[ ,]+[(\[]{re.escape(ticket)}[)\]]", "", subject)
    existing = _TYPE_PREFIX.match(subject)
    words = _bare(subject[existing.end() :] if existing else subject) or "Change"
    kind = re.split(r"\W", existing[0])[0] if existing else _commit_type(words, changed)
    source = next(filter(paths.is_product, changed), changed[0] if changed else "")
    area = next((part for part in PurePosixPath(source).parts if part not in ("src", "lib", "packages", "apps")), "")
    return {
        "type": kind,
        "Type": kind.title(),
        "TYPE": kind.upper(),
        "area": re.sub(r"[^\w-]", "", PurePosixPath(area).stem).lower(),
        "ticket": ticket,
        "lower": _with_initial(words, small=True),
        "upper": _with_initial(words, small=False),
    }


def _filled(form: str, fields: dict[str, str], size: int) -> str:
    """Only the words are shortened, so that a ticket at the end stays."""
    room = max(size - len(form.format_map(fields | {"lower": "", "upper": ""})), 10)
    return form.format_map(fields | {name: _cut(fields[name], room) for name in ("lower", "upper")})


def _cut(words: str, size: int) -> str:
    return words if len(words) <= size else (words[: size + 1].rpartition(" ")[0] or words[:size]).rstrip(",;:.")


def _is_usual(pattern: str, recent: list[str]) -> bool:
    return sum(bool(re.search(pattern, line)) for line in recent) > len(recent) / 2


def _bare(words: str) -> str:
    return words.rstrip(".!").lstrip("# ")


def _with_initial(words: str, small: bool) -> str:
    if not re.match(r"[^\W_][^\W_A-Z]*\b(?![(.])", words):  # An identifier keeps its capitalisation.
        return words
    return (words[0].lower() if small else words[0].upper()) + words[1:]


def _styled(subject: str, changed: list[str], recent: list[str]) -> str:
    prefix = ""
    if existing := _TYPE_PREFIX.match(subject):
        prefix = existing[0]
    elif _is_usual(f"^{_TYPE_PREFIX.pattern}", recent):
        prefix = f"{_commit_type(subject, changed)}: "
    small = _is_usual(rf"^({_TYPE_PREFIX.pattern})?+[a-z]", recent)
    words = _with_initial(_bare(subject.removeprefix(prefix)), small)
    if len(prefix + words) > LONGEST_SUBJECT:
        return f"{prefix}{_cut(words, LONGEST_SUBJECT - len(prefix) - 3)}..."
    return prefix + words + ("." if _is_usual(r"\w\.$", recent) else "")


def _commit_type(subject: str, changed: list[str]) -> str:
    """Guess the type for Conventional Commits."""
    if all(map(paths.is_prose, changed)):
        return "docs"
    if all(map(paths.is_test, changed)):
        return "test"
    if re.match(r"(?i)add|support|implement|allow|introduce", subject):
        return "feat"
    return "refactor" if re.match(r"(?i)refactor|simplif|rename|tidy|clean|remove|move|extract", subject) else "fix"
