"""Writes the commit message from the latest description of the change, in the style of the recent commits."""

import re
import textwrap
from pathlib import Path, PurePosixPath

from dietrich.base import text
from dietrich.checkouts.slots import Slot
from dietrich.git import Repo
from dietrich.git.diff import Change
from dietrich.model.contract import Contract
from dietrich.model.following import TRAILER
from dietrich.model.run import RunRecord
from dietrich.model.verdict import Verdict
from dietrich.run import lookup
from dietrich_adapters.ecosystems import paths

LONGEST_SUBJECT = 72
SHORT_SUBJECT = 50
_OLD_FAILURES = "These failed before the change too:"
_TYPE_PREFIX = re.compile(r"[a-z]+(\([^)]*\))?!?: ")
_TICKET = r"(?<![A-Za-z\d])[A-Z][A-Z\d]+-\d+(?![A-Za-z\d])|(?<!\w)#\d+\b"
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


def wordings(record: RunRecord, contract: Contract, changes: list[Change], recent: list[str]) -> list[str]:
    """Return the message in the repository's style, and then others to try if a hook refuses that."""
    recent = [line for line in recent if line]
    subject = record.message.subject or contract.outcome
    first = re.split(r"(?<=[a-z)]{2}[.!?]) |\n", _without_local_paths(record, subject).strip())[0]
    first = _harmless(record, " ".join(first.split()))
    kind = _commit_type(record, contract, changes, recent)
    ticket = _ticket(record, contract, recent)
    fields = _fields(first, kind, [change.path for change in changes], ticket)
    usual_form = _usual_form_with_ticket(recent) if ticket else None
    subjects = [_filled(usual_form, fields, LONGEST_SUBJECT) if usual_form else _styled(first, kind, recent)]
    forms = [*_FORMS_WITH_TICKET, *_FORMS] if ticket else _FORMS
    subjects += [_filled(form, fields, size) for size in (LONGEST_SUBJECT, SHORT_SUBJECT) for form in forms]
    messages = [_message(record, contract, subject) for subject in subjects]
    if ticket:
        for line in (subjects[0], _filled(_FORMS[0], fields, LONGEST_SUBJECT)):
            messages.append(f"{_message(record, contract, line)}Refs: {ticket}\n")
    return list(dict.fromkeys(messages))


def with_proof(record: RunRecord, message: str, verdict: Verdict) -> str:
    """Name the old failures at the end of the body, and add what green means as a trailer, in place of earlier ones."""
    names = [name for finding in verdict.findings for name in finding.old_failures]
    listed = _without_local_paths(record, " ".join(text.some(names, 10).split()))
    paragraph = _wrapped(f"{_OLD_FAILURES} {listed}") + "\n\n" if names else ""
    above_trailers = rf"(?m)^({_OLD_FAILURES}.*\n(.+\n)*\n)?(?=Dietrich-Run: )"
    message = re.sub(above_trailers, lambda _: paragraph, message, count=1)
    # It is folded, as git allows, because hooks limit a line's length.
    trailer = _wrapped(f"Dietrich-Proof: {verdict.proof.figures}", indent=" ") + "\n" if verdict.proof.figures else ""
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
    why = " ".join(text.plain(record.message.body).split())
    outcome = " ".join(text.plain(contract.outcome).split())
    reason = why or ("" if outcome.rstrip(".!").lower() in subject.lower() else outcome)
    body = [_wrapped(_harmless(record, _without_local_paths(record, text.clip(reason, 1500))))] if reason else []
    if record.settings.include_dirty:
        body.append("This commit also holds the work that was uncommitted when the run began.")
    for waiver in record.waivers:
        body.append(_wrapped(f"Accepted {_harmless(record, _without_local_paths(record, text.one_line(waiver, 200)))}"))
    agent = re.sub(r"[^\w.:/@+-]+", "-", re.sub(r"(?<!\w)[~.]*/\S*/", "", record.agent))
    trailers = [*lookup.trailers(record, "Run"), f"Dietrich-Agent: {agent}"]
    if record.follows:
        trailers += [f"{TRAILER} {key}" for key in record.follows.keys]
    accepted = dict.fromkeys(waiver.partition(": ")[0] for waiver in record.waivers)
    trailers += [f"Dietrich-Accepted: {text.one_line(text.plain(waived), 200)}" for waived in accepted]
    return "\n\n".join([subject, *body, "\n".join(trailers)]) + "\n"


def _wrapped(words: str, indent: str = "") -> str:
    """Break lines only at spaces, so that paths and URLs stay whole."""
    return textwrap.fill(words, 72, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def _without_local_paths(record: RunRecord, words: str) -> str:
    """A path into the user's checkout, the agent's or the home folder means nothing to a reader of the history."""
    folders = {record.root: "", str(Path.home()): "~/"}
    if record.checkout:
        folders = {str(Slot(Path(record.checkout)).checkout): ""} | folders
    words = text.plain(words)
    for folder, short in folders.items():
        words = re.sub(rf"(?<![\w.:/-]){re.escape(folder)}/", short, words)
    return words


def _harmless(record: RunRecord, words: str) -> str:
    """A forge obeys `Closes #7` in a commit, and a model that has read foreign text may repeat that."""
    return text.without_mentions(text.unlinked(words, record.task)) if record.from_foreign_text else words


def _ticket(record: RunRecord, contract: Contract, recent: list[str]) -> str:
    """Find the ticket in the branch's name or in the user's own words. That of an earlier commit is never taken.

    UTF-8 and ADR-0007 look like tickets too, so the first choice is one whose key the history's tickets have.
    """
    branch = record.branch or ""
    words = "\n".join([record.task, *contract.steering])
    in_branch = re.findall(_TICKET, branch)
    in_words = re.findall(_TICKET, words)
    by_planner = [contract.ticket] if contract.ticket in in_words else []
    perhaps_in_branch = []
    for key, number in re.findall(r"(?:^|/)([a-z]{2,10})-(\d+)[-_][a-z]", branch):
        perhaps_in_branch += [f"{key.upper()}-{number}", f"#{number}"]
    in_branch += [f"#{number}" for number in re.findall(r"(?:^|/)(\d+)-[a-z]", branch)]

    keys = {_key(found["ticket"]) for form in _FORMS_WITH_TICKET for found in _subjects_in_form(form, recent)}
    choices = [ticket for ticket in [*in_branch, *perhaps_in_branch] if _key(ticket) in keys]
    choices += by_planner
    choices += [ticket for ticket in in_words if _key(ticket) in keys]
    choices += in_branch
    if not keys:
        choices += perhaps_in_branch
        choices += [ticket for ticket in in_words if ticket.startswith("#") or words.lstrip("[").startswith(ticket)]
    return choices[0] if choices else ""


def _key(ticket: str) -> str:
    return ticket.rstrip("0123456789")


def _subjects_in_form(form: str, recent: list[str]) -> list[re.Match[str]]:
    """A number at the end does not count, as forges add that."""
    anything = {"type": "[a-z]+", "lower": ".+", "upper": ".+", "ticket": f"(?P<ticket>{_TICKET})"}
    pattern = re.sub(r"\\\{(\w+)\\\}", lambda field: anything[field[1]], re.escape(form))
    subjects = [re.sub(r" \(#\d+\)$", "", line) for line in recent]
    return [found for subject in subjects if (found := re.fullmatch(pattern, subject))]


def _usual_form_with_ticket(recent: list[str]) -> str | None:
    """Return the form that most recent subjects have."""
    for form in reversed(_FORMS_WITH_TICKET):  # The later forms are the more specific ones.
        if len(_subjects_in_form(form, recent)) > len(recent) / 2:
            return form
    return None


def _fields(subject: str, kind: str, changed: list[str], ticket: str) -> dict[str, str]:
    if ticket:
        subject = re.sub(rf"^\[?{re.escape(ticket)}\b\]?[-: ]*|[ ,]+[(\[]{re.escape(ticket)}[)\]]", "", subject)
    existing = _TYPE_PREFIX.match(subject)
    words = _bare(subject[existing.end() :] if existing else subject) or "Change"
    if existing:
        kind = re.split(r"\W", existing[0])[0]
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


def _styled(subject: str, kind: str, recent: list[str]) -> str:
    prefix = ""
    if existing := _TYPE_PREFIX.match(subject):
        prefix = existing[0]
    elif _is_usual(f"^{_TYPE_PREFIX.pattern}", recent):
        prefix = f"{kind}: "
    small = _is_usual(rf"^({_TYPE_PREFIX.pattern})?+[a-z]", recent)
    words = _with_initial(_bare(subject.removeprefix(prefix)), small)
    if len(prefix + words) > LONGEST_SUBJECT:
        return f"{prefix}{_cut(words, LONGEST_SUBJECT - len(prefix) - 3)}..."
    return prefix + words + ("." if _is_usual(r"\w\.$", recent) else "")


def _commit_type(record: RunRecord, contract: Contract, changes: list[Change], recent: list[str]) -> str:
    """Return the type for Conventional Commits, for a subject that has none."""
    if re.fullmatch("[a-z]+", contract.commit_type):
        return contract.commit_type
    if all(paths.is_prose(change.path) for change in changes):
        return "docs"
    if all(paths.is_test(change.path) for change in changes):
        return "test"
    branch_prefix = (record.branch or "").rpartition("/")[0]
    if branch_prefix and any(line.startswith((f"{branch_prefix}: ", f"{branch_prefix}(")) for line in recent):
        return branch_prefix
    new_files = [change.path for change in changes if not change.old]
    return "feat" if any(paths.is_product(path) and paths.language(path) for path in new_files) else "fix"
