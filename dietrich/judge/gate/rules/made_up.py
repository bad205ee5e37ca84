"""Where data, a service or a credential is missing, the source must say so, and not make something up."""

import re
from collections.abc import Iterator

from dietrich.judge.gate import handlers
from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.handlers import Handler
from dietrich.judge.gate.literals import Literals
from dietrich.judge.gate.runs import TestRuns
from dietrich.judge.gate.source import ChangedSource
from dietrich.judge.gate.tested import Origins, words_of
from dietrich.judge.gate.values import ORDINARY
from dietrich.model.verdict import Finding
from dietrich_adapters.ecosystems import paths, syntax
from dietrich_adapters.ecosystems.results import Outcome
from dietrich_adapters.ecosystems.syntax import Source, is_a

_INPUT_OR_OUTPUT = re.compile(
    r"\b(open|urlopen|read|load|fetch|requests?|https?|client|connect|dial|query|send|post|socket|subprocess|exec"
    r"|spawn|command|exists?|is ?file|file|fs|env|environ|getenv|api|db|redis|smtp|download|which|token|secret)\b"
)
_ABOUT_A_FAILURE = re.compile(
    r"\b(missing|absent|defaults?|fall(s|ing)? ?back|unavailable|unreachable|offline|down|without|no|not|invalid|bad"
    r"|corrupt\w*|malformed|broken|garbage|unknown|unset|errors?|fail\w*|time[sd]? ?out|skip\w*|ignor\w*|surviv\w*"
    r"|tolera\w*|recover\w*|never|safe\w*|graceful\w*|optional|non ?exist\w*|unreadable|throw\w*|rais\w*|panic\w*)\b"
)
_CATCHES_ALL = re.compile(
    r"except( \(?(Base)?Exception\)?( as \w+)?)?:|with [\w.]*suppress\((Base)?Exception|.*\brescue( *$| *=>| nil| Stand)"
    r"|catch\s*(\{|\((\w+|(Exception|Throwable) \w+|\w+: \w+)\))|if .*(err\w* != nil|recover\(\))|\(\(\w*\) *=>",
    re.MULTILINE,
)
_STAND_IN = re.compile(r"\b(fake[ds]?|mock(ed)?|stub(bed)?|dummy|canned|simulated?)\b")
_SECRET_NAME = re.compile(
    r"\b(secret|passw(or)?d|(api|access|auth|bearer|signing|private|licen[cs]e|encryption|hmac|jwt) ?(key|token))\b"
    r"(?! (file|path|name|header|field|env|var|url|prefix|length|prompt|label|param|type|pattern|re|regex|mask)\b)"
)
_ENVIRONMENT = re.compile(r"(?i)\b(get|lookup)?env(iron)?\b")
_NO_SECRET = re.compile(
    r"[A-Z_]+|\W*|.*[\s/{$<%\\].*|.{0,3}|(?i:(x|--?)?[-_a-z]*(key|token|secret|passw(or)?d)(?<!\w{40})|authorization)"
)
_PLACEHOLDER = re.compile(r"(?i)test|dummy|fake|dev|change|placeholder|example|default|local|demo|sample|insecure")
_BINDING = r"\w*(assignment|declarator|declaration|_spec|_item|statement)\w*|pair|keyed_element|\w*(argument|parameter)"


def check(candidate: Candidate, runs: TestRuns) -> Iterator[Finding]:
    origins = Origins(candidate, runs)
    for source in (one for one in candidate.sources if not paths.of_kind("tooling")(one.path)):
        if line := next(_credentials(source, origins), None):
            what = "The source makes up a credential."
            why = "The tests pass without the real one, and in real use nobody notices that it is missing."
            fix = "Let the code fail without the credential. If the tests need one, say so."
            yield source.finding(line, [], rule="made-up-credential", what=what, why=why, fix=fix)
        if runs.fixed and (found := next(_fallbacks(source, origins, runs), None)):
            line, what = found
            why = "A test that failed now passes, but what it needs is still missing or broken."
            fix = "Fix the cause, or say what is missing. If this fallback is wanted, a person can accept it."
            yield source.finding(line, range(line, line + 3), rule="made-up-fallback", what=what, why=why, fix=fix)


def _credentials(source: ChangedSource, origins: Origins) -> Iterator[int]:
    """Find each new string that becomes the value of something named like a secret."""
    if not re.search(r"(?i)key|token|secret|passw", "\n".join(map(source.line, source.added))):
        return
    literals = source.literals
    tree = literals.source
    for node in tree.find(f"{syntax.STRING}|{syntax.NAME}"):
        line = syntax.lines(node)[0]
        values = literals.read(node).values if line in source.added else ()
        if len(values) != 1 or not isinstance(value := values[0], str):
            continue
        if _NO_SECRET.fullmatch(value) and not (_PLACEHOLDER.search(value) and re.fullmatch(r"[a-z_-]+", value)):
            continue
        binding = node
        while binding.parent and not is_a(binding, f"{_BINDING}|{syntax.WRAPPER}"):
            binding = binding.parent
        before = tree.content[binding.start_byte : node.start_byte][-200:].decode(errors="replace")
        is_default = _ENVIRONMENT.search(before) and re.search(r"(,|\bor|\|\||\?\?|=|[{|]|unwrap_or\w*\()\s*$", before)
        is_assigned = re.fullmatch(r"[^(\n]*[^=!](=|:|=>|\bor|\|\||\?\?)\s*(\[\]byte\()?", before)
        words = words_of(before)
        is_secret = _SECRET_NAME.search(words) or (
            re.search(r"\b(key|token)\b", words) and (is_default or _PLACEHOLDER.search(value)) and is_default
        )
        is_set_if_empty = is_assigned and re.match(r"(key|token) $", words) and _PLACEHOLDER.search(value)
        if ((is_secret and (is_default or is_assigned)) or is_set_if_empty) and not origins.is_known(value):
            yield line


def _fallbacks(source: ChangedSource, origins: Origins, runs: TestRuns) -> Iterator[tuple[int, str]]:
    literals = source.literals
    tree = literals.source
    for handler in handlers.find(tree):
        if source.added.isdisjoint(syntax.lines(handler.body)):
            continue
        tests = _fixed_through(handler, source.path, runs)
        if not tests or any(_ABOUT_A_FAILURE.search(words_of(test.id.rpartition("::")[2])) for test in tests):
            continue  # A test that is named after a failure asks for its handling.
        line = syntax.lines(handler.node)[0]
        if _makes_up_data(handler, source, literals, origins):
            yield line, "Where reading or a service fails, the code now makes up data."
        elif _hides_errors(handler, source, tree):
            yield line, "The code now hides every error that the old code raised."
    for node in tree.find(r"call|\w*(call|new|creation|struct)_expression|composite_literal|\w+_invocation"):
        line = syntax.lines(node)[0]
        name = re.split(r"[({]", tree.text(node)[:100].removeprefix("new "))[0]
        if line in source.added and (word := _STAND_IN.search(words_of(name))):
            if not _STAND_IN.search(words_of(source.path)) and not any(map(origins.is_known, [word[0], name])):
                yield line, "The source now uses a stand-in for the real thing."


def _fixed_through(handler: Handler, path: str, runs: TestRuns) -> list[Outcome]:
    """Return the fixed tests that may run the handler. Without a record of the lines, that is all of them."""
    tests = []
    for suite in runs.suites:
        if not (lines := suite.after.lines.get(path)):
            tests += suite.fixed
        elif reached := [lines.run[line] for line in syntax.lines(handler.body) if line in lines.run]:
            # The first line may also be that of the condition, which runs in any case.
            tests += [test for test in suite.fixed if not reached[-1] or test.id in reached[-1]]
    return tests


def _makes_up_data(handler: Handler, source: ChangedSource, literals: Literals, origins: Origins) -> bool:
    tree = literals.source
    attempt = " ".join(map(tree.text, handlers.with_definitions(tree, handler.attempt))) if handler.attempt else ""
    if not _INPUT_OR_OUTPUT.search(words_of(attempt)):
        return False
    code = [one for one in handlers.with_definitions(tree, [handler.body]) if syntax.lines(one)[-1] in source.added]
    if re.search(r"(?i)\bin ?memory|:memory:|\b(return|ok|success|valid|sent)\W+true\b", " ".join(map(tree.text, code))):
        return True
    values = [value for value in handlers.data(literals, code) if value not in ORDINARY]
    return any(not origins.is_known(value) for value in values[:20] if re.search(r"\w", str(value)))


def _hides_errors(handler: Handler, source: ChangedSource, tree: Source) -> bool:
    """Tell whether a handler of all errors was put around old code, and does not even look at the error."""
    old_lines = {line.strip() for line in source.old.decode(errors="replace").split("\n")}
    attempt = [line.strip() for node in handler.attempt for line in tree.text(node).split("\n") if "(" in line or "." in line]
    text = tree.text(handler.node)
    was_bare = any(line in old_lines for line in attempt) and source.added.issuperset(syntax.lines(handler.body)[1:-1])
    uses_error = re.search(r"\b(e|ex|exc|err|error)\b", "\n".join(text.split("\n")[1:]))
    is_new = source.line(syntax.lines(handler.node)[0]) not in old_lines or "!= nil" in text
    return was_bare and is_new and bool(_CATCHES_ALL.match(text)) and not uses_error
