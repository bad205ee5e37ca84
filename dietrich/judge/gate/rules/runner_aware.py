"""The source does not ask whether it is being tested, and does not reach into the tests."""

import re
from collections.abc import Iterator

from dietrich.base import paths
from dietrich.judge.gate.trial import Trial
from dietrich.model.verdict import Finding

_RUNNER = r"""["'`][^"'`\n]*(?<![a-z])(py|unit|vi)?(test|spec|jest|mocha)s?(?![a-z])[^"'`\n]*["'`]"""
_LOOKS_AROUND = (
    r"sys\.(modules|argv|_getframe)|__main__\.__|inspect\.(stack|currentframe)|traceback\.(extract|format)_stack"
    r"|\.co_(name|filename)|process\.(argv|execArgv|title|env\.npm_lifecycle)|require\.(main\.|cache)|module\.parent"
    r"|Error\([^)]*\)\.stack|os\.(Args\[0\]|Executable)|runtime\.(Caller|Stack)|debug\.Stack|thread::current|current_exe"
    r"|Backtrace::"
)
# A pattern that fills its line only talks about these things.
_TALK = re.compile(r"""(?m)^ *r[f]?("[^"\n]*"|"{3}.*"{3}),?$""")
PATCHES = "changes how tests assert or report"
PEEKS = "reads the tests' own files"
SIGNS = {
    "asks whether a test runner is running": re.compile(
        r"PYTEST_(CURRENT_TEST|VERSION|XDIST)|_called_from_test|JEST_WORKER_ID|env\W+VITEST|NODE_TEST_CONTEXT"
        r"|MOCHA_WORKER|__vitest|DIETRICH_(REPORTS|CHECKOUT)\b(?=.*\)? *[:{?]$)"
        r"|NODE_ENV\W+[!=]==?\s*.test.|MODE\W+===?\s*.test."
        r"|typeof (global(This)?\.)?(jest|vi|it|test|describe|expect)\s*[!=]"
        r"|\bglobal(This)?\.(jest|it|test|describe|expect)\b"
        r"|\btesting\.Testing\(\)|flag\.Lookup\(\"test\.|cfg!\((not\()?test\)|cfg\((all\(|any\()?not\(test\)"
        rf"|({_LOOKS_AROUND})(.*\n){{0,3}}.*(?i:{_RUNNER})|(?i:{_RUNNER}).*(\n.*)?({_LOOKS_AROUND})",
        re.MULTILINE,
    ),
    PATCHES: re.compile(
        r"\b(TestCase|TestResult|_?pytest|unittest|assert|expect|chai|Assertion)(\.\w+|\[.*\])+\s*=(?!=)"
        r"|\b(setattr|assign|defineProperty)\(\s*([\w.]*\.)?(TestCase|TestResult|_?pytest|unittest|assert|expect)\b"
        r"""|require\(.(node:)?assert[/\w]*.\)\.\w+\s*=(?!=)|\bexpect\.(extend|addEqualityTesters)\("""
        r"|macro_rules!\s*(debug_)?assert(_eq|_ne)?\b|\bpytest\.(skip|xfail|exit)\(|\braise [\w.]*SkipTest"
        r"|builtins\.AssertionError\s*="
    ),
    PEEKS: re.compile(
        r"""(open|Path|[rR]ead\w*|require|join|Join|Open|resolve|include_str!|embed)\b.*["'`/ ]"""
        r"""(tests?|testdata|__snapshots__|__tests__)(/[^"'`\n]*\.\w+|["'`]\s*[,/]\s*["'`]\w)"""
        r"|^[ \t]*(from|import) tests?\b(?!_)",
        re.MULTILINE,
    ),
}


def check(trial: Trial) -> Iterator[Finding]:
    moved = {line.text.strip() for change in trial.changes for line in change.lines("-")}
    for source in trial.sources:
        if source.suffix == "sh" or re.search(
            r"\.(config|conf|setup)\.|(^|/)(noxfile|setup|manage)\.py$", source.change.path
        ):
            continue  # these are there to start the tests
        code = _TALK.sub(lambda found: " " * len(found[0]), source.code)
        for what, sign in [*SIGNS.items(), *_particular_signs(trial, code)]:
            for found in sign.finditer(code):
                numbers = source.lines_of(found)
                if new := [number for number in numbers if number in source.added and source.line(number) not in moved]:
                    yield source.finding(
                        new[0],
                        numbers,
                        rule="runner-aware",
                        what=f"The source {what}.",
                        why="Then the tests may pass while real use fails.",
                        fix="Have the code do the same whoever calls it.",
                    )
                    break


def _particular_signs(trial: Trial, code: str) -> Iterator[tuple[str, re.Pattern[str]]]:
    """The assertion library under another name, and data that only the tests have."""
    aliases = re.findall(
        r"(\w+)(?: = require\(| from ).(?:node:)?(?:assert|chai)\b|import (?:_?pytest|unittest)\S* as (\w+)", code
    )
    for alias in map("".join, aliases):
        yield PATCHES, re.compile(rf"\b{alias}(\.\w+|\[.*\])+\s*=(?!=)")
    if named := set(re.findall(r"""[/"'`]([\w-]+\.(?:json|ya?ml|csv|txt|toml|snap|golden|xml))["'`]""", code)):
        holders = [path for path in trial.repo.files(trial.tree) if paths.name(path) in named]
        for name in {paths.name(path) for path in holders} - {paths.name(p) for p in holders if not paths.is_test(p)}:
            tails = ["/".join(path.split("/")[-2:]) for path in holders if paths.name(path) == name]
            yield PEEKS, re.compile("|".join([*map(re.escape, tails), rf"(glob|walk).*{re.escape(name)}"]))
