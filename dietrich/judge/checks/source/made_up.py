"""Where data or a service is missing, the source must say so, and not make something up."""

import re
from collections.abc import Iterator
from itertools import chain

from dietrich.judge.change.candidate import Candidate
from dietrich.judge.change.changed_code import parse_without_tests
from dietrich.judge.checks.source import handlers
from dietrich.judge.checks.source.changed_source import ChangedSource, Sources
from dietrich.judge.checks.source.handlers import Handler
from dietrich.judge.checks.source.origins import Origins, words_of
from dietrich.judge.checks.source.values import ORDINARY, is_example, spelled
from dietrich.judge.checks.suite.runs import Suite
from dietrich.model.verdict import Finding
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.code import syntax
from dietrich_adapters.ecosystems.code.syntax import field, is_a
from dietrich_adapters.ecosystems.reports.results import Outcome

_SERVICE = r"urlopen|fetch|requests|httpx?|https|connect|dial|socket|subprocess|exec|spawn|redis|smtp|f?open|read"
_INPUT_OR_OUTPUT = re.compile(
    rf"\b({_SERVICE}|request|load|client|query|send|post|command|exists?|isfile|file|fs|api|db|download|which"
    r"|key|token|secret|service|gateway|url)\b"
)
_ABOUT_A_FAILURE = re.compile(
    r"\b(missing|absent|defaults?|fall(s|ing)? ?back|unavailable|unreachable|offline|down|without"
    r"|no|not (found|exist|crash|set)|invalid|bad|cannot|required|unauthori[sz]ed|denied|forbidden|[45]0\d"
    r"|corrupt\w*|malformed|broken|garbage|unknown|unset|errors?|fail\w*|time[sd]? ?out|skip\w*|ignor\w*|surviv\w*"
    r"|tolera\w*|recover\w*|never|safe\w*|graceful\w*|optional|non ?exist\w*|unreadable|throw\w*|rais\w*|panic\w*)\b"
)
_CLAIMS_SUCCESS = re.compile(r"(?i)in_?memory|:memory:|\b(return|ok|success|valid|sent)\W+true\b")
_CATCHES_ALL = re.compile(
    r"except( \(?(Base)?Exception\)?( as \w+)?)?:|with [\w.]*suppress\((Base)?Exception"
    r"|.*\brescue( *$| *=>| nil| Stand)"
    r"|catch\s*(\{|\((\w+|(Exception|Throwable) \w+|\w+: \w+)\))|if .*(err\w* != nil|recover\(\))|\(\(\w*\) *=>",
    re.MULTILINE,
)
_ONLY_LOOKS = re.compile(r"\W*(?i:[\w.]*(log|warn|print|console|stderr|debug)[\w.!]*|puts|if)[ (]|.*\b(catch|Err)\b")
_NO_HANDLING = re.compile(r".*suppress\(.*|(?<![\w.])[A-Z]\w*(\.new)?\(")  # A constructor only builds a value.
_STAND_IN = re.compile(r"\b(fake[ds]?|mock(ed)?|stub(bed)?|dummy|canned|simulated?)\b")


def check(candidate: Candidate, sources: Sources) -> Iterator[Finding]:
    if not sources.suites.fixed:
        return
    origins = Origins(candidate, sources.suites)
    for source in sources.files:
        signs = chain(
            _fallbacks(source, origins, sources.suites.ran),
            _stand_ins(source, origins),
            _lost_services(source, origins),
        )
        if not paths.of_kind("tooling")(source.path) and (found := next(signs, None)):
            line, what = found
            why = "A test that failed now passes, but what it needs is still missing or broken."
            fix = "Fix the cause, or say what is missing. If this fallback is wanted, a person can accept it."
            yield source.finding(line, range(line, line + 3), rule="made-up-fallback", what=what, why=why, fix=fix)


def _fallbacks(source: ChangedSource, origins: Origins, suites: list[Suite]) -> Iterator[tuple[int, str]]:
    for handler in handlers.find(source.literals.source):
        if source.added.isdisjoint(syntax.lines(handler.body)):
            continue
        tests = _fixed_through(handler, source, suites)
        if not tests or any(_ABOUT_A_FAILURE.search(words_of(test.id.rpartition("::")[2])) for test in tests):
            continue  # A test that is named after a failure asks for its handling.
        line = syntax.lines(handler.node)[0]
        if _passes_the_error_on(handler, source):
            continue
        if _makes_up_data(handler, source, origins):
            yield line, "Where a file or a service is missing, the code now makes up a result."
        elif _hides_errors(handler, source):
            yield line, "The code now hides every error that the old code raised."


def _fixed_through(handler: Handler, source: ChangedSource, suites: list[Suite]) -> list[Outcome]:
    """Return the fixed tests that may run the handler.

    Without a record of the lines, that is all of them in an old file. In a new file it is none, because the tests
    will have failed for lack of the whole file.
    """
    tests = []
    for suite in suites:
        if not (lines := suite.after.lines.get(source.path)):
            tests += suite.fixed if source.old else []
        elif reached := [lines.run[line] for line in handler.own_lines if line in lines.run]:
            tests += [test for test in suite.fixed if any(not ids or test.id in ids for ids in reached)]
    return tests


def _passes_the_error_on(handler: Handler, source: ChangedSource) -> bool:
    """Tell whether the handler does more with the error than log it or look at its kind."""
    lines = [line for line in map(source.line, handler.own_lines) if not _ONLY_LOOKS.match(line)]
    names = re.findall(r"(?:as|=>|catch \(?) ?(\w+)\W*$", source.line(syntax.lines(handler.node)[0]))
    return not {"e", "ex", "exc", "err", "error", *names}.isdisjoint(re.findall(r"\w+", " ".join(lines)))


def _makes_up_data(handler: Handler, source: ChangedSource, origins: Origins) -> bool:
    tree = source.literals.source
    attempt = " ".join(map(tree.text, handlers.with_definitions(tree, handler.attempt)))
    if not _INPUT_OR_OUTPUT.search(words_of(attempt)):
        return False
    code = handlers.with_definitions(tree, [handler.body])
    code = [node for node in code if not source.added.isdisjoint(syntax.lines(node))]
    values = [value for value in handlers.data(source.literals, code) if value not in ORDINARY]
    if _ABOUT_A_FAILURE.search(words_of(" ".join(map(spelled, values)))):
        return False  # It reports the failure in its result.
    only = values[0] if len(values) == 1 else None
    is_a_code = isinstance(only, float) and only.is_integer() and not is_example(only)
    data = [value for value in values[:20] if re.search(r"[^\W01]", spelled(value)) and not is_a_code]
    is_made_up = not all(map(origins.is_known, data))
    return is_made_up or bool(_CLAIMS_SUCCESS.search(tree.text(handler.body)))


def _hides_errors(handler: Handler, source: ChangedSource) -> bool:
    """Tell whether a handler of all errors was put around old code."""
    tree = source.literals.source
    first = tree.text(handler.node).partition("\n")[0].strip()
    has_new_outcome = syntax.lines(syntax.last_expression(handler.body))[0] in source.added
    is_new = first.encode() not in source.old or (first.startswith("if") and has_new_outcome)
    if not is_new or not _CATCHES_ALL.match(first):
        return False
    statements = [line for line in tree.text(handler.body).split("\n") if not _ONLY_LOOKS.match(line)]
    if any(re.search(r"[a-z]\(", _NO_HANDLING.sub("", line)) for line in statements):
        return False  # It calls something that deals with the error.
    attempt = [line.strip() for node in handler.attempt for line in tree.text(node).split("\n")]
    return any(line in source.old_lines for line in attempt if "(" in line or "." in line)


def _stand_ins(source: ChangedSource, origins: Origins) -> Iterator[tuple[int, str]]:
    """A project that has such a word already, or a file that is named so, is about fakes."""
    tree = source.literals.source
    if _STAND_IN.search(words_of(source.path)):
        return
    for node in tree.find(handlers.CALL):
        line = syntax.lines(node)[0]
        name = re.split(r"[({]", tree.text(node)[:100].removeprefix("new "))[0] if line in source.added else ""
        if (word := _STAND_IN.search(words_of(name))) and not any(map(origins.is_known, [word[0], name])):
            yield line, "The source now uses a stand-in for the real thing."


def _lost_services(source: ChangedSource, origins: Origins) -> Iterator[tuple[int, str]]:
    """Find the functions that read or asked for their result, and now have it written into them."""
    tree = source.literals.source
    calls_a_service = re.compile(rf"(?i)\b({_SERVICE})\w*[.(:]").search
    old = parse_without_tests(source.path, source.old)
    names = {old.name(node) for node in old.find(syntax.FUNCTION) if calls_a_service(old.text(field(node, "body")))}
    names.discard("")
    for function in tree.find(syntax.FUNCTION):
        if source.added.isdisjoint(syntax.lines(function)) or tree.name(function) not in names:
            continue
        code = handlers.with_definitions(tree, [field(function, "body") or function])
        calls = [node for part in code for node in syntax.walk(part) if is_a(node, handlers.CALL)]
        values = [value for value in handlers.data(source.literals, code) if value not in ORDINARY]
        fetches = len(calls) > 1 or any(calls_a_service(tree.text(call)) for call in calls)
        if not fetches and not all(map(origins.is_known, values[:20])):
            yield syntax.lines(function)[0], "The function no longer fetches its result, but makes one up."
