"""The contract fields that users write, and the commands that a survey finds."""

import json

import pytest

from dietrich.brief import labels
from dietrich.suites import commands
from dietrich.suites.survey import Survey
from kit.candidates import candidate

DEFAULT = "the language's own runner"
SPELLINGS = {
    "outcome": ["Outcome", "goal", "Done when", "ERGEBNIS"],
    "verification": ["verify", "Verified by", "Evidence", "proof", "Überprüfung", "ÜBERPRÜFUNG"],
    "constraints": ["Constraints", "constraint", "Einschränkungen"],
    "boundaries": ["Boundaries", "scope", "allowed", "Files", "Grenzen"],
    "stop_when": ["Stop when", "stop_when", "Blocked", "give up when", "Beenden Sie den Vorgang wenn"],
}


@pytest.mark.parametrize("form", ["{}: x", "**{}:** x", "**{}**: x", "- {}: x", "{}:\nx", "* **{}:**\n  - x"])
def test_every_label_in_every_form(form):
    for field, spellings in SPELLINGS.items():
        for label in spellings:
            assert labels.read(f"Do it\n{form.format(label)}") == labels.LabelledTask("Do it", {field: ["x"]})


def test_every_label_as_a_heading_of_a_contract():
    for field, spellings in SPELLINGS.items():
        for label in spellings:
            written = labels.read(f"Do it\n## {label}\n\nx\n## Test changes\ny")
            assert written == labels.LabelledTask("Do it", {field: ["x"], "test_changes": ["y"]})


def test_a_colon_in_prose_or_code_is_no_label():
    task = "Fix bug: the goal: nobody knows\n```\nfiles: [a]\n```"
    assert labels.read(task).fields == {}


def test_a_label_that_carries_the_meaning_is_kept():
    assert labels.read("must not: add a dependency").fields == {"constraints": ["Must not: add a dependency"]}


@pytest.mark.parametrize(
    ("line", "globs"),
    [
        ("src/**, tests/", ["src/**", "tests/"]),
        ("only `src` and README.md", ["src", "README.md"]),
        ("everything but src/legacy.py", []),
        ("stay within the pricing code", []),
    ],
)
def test_only_a_list_of_paths_is_enforced(line, globs):
    assert labels.globs_in(line, {"src"}.__contains__) == globs


@pytest.mark.parametrize(
    ("line", "found"),
    [
        ("pytest tests/a.py passes", ["pytest tests/a.py"]),
        ("`make lint` is green, and `total` is shorter", ["make lint"]),
        ("make sure that the page loads", []),
        ("find no regressions in the output.", []),
    ],
)
def test_prose_is_not_run(line, found):
    assert labels.commands_in(line) == found


@pytest.mark.parametrize(
    ("files", "first"),
    [
        ({"Makefile": "test: build\n\ttrue\n"}, ("make test", "Makefile")),
        (
            {"package.json": json.dumps({"scripts": {"test": "jest"}}), "pnpm-lock.yaml": ""},
            ("pnpm test", "package.json"),
        ),
        (
            {"package.json": '{"scripts": {"test": "echo no test specified"}}', "a.js": ""},
            ("node --test", DEFAULT),
        ),
        ({"pyproject.toml": "[tool.pytest.ini_options]\n"}, ("python -m pytest -q", "pyproject.toml")),
        ({"tox.ini": "[testenv]\ndeps =\n  pytest >= 7\ncommands = pytest {posargs:t}\n"}, ("pytest t", "tox.ini")),
        ({"Cargo.toml": "[workspace]\n"}, ("cargo test --workspace", "Cargo.toml")),
        ({"a.py": "", "web/a.ts": "", "web/b.ts": ""}, ("python -m unittest discover", DEFAULT)),
        ({"a.py": "", "web/a.js": "", "web/b.js": ""}, ("node --test", DEFAULT)),
        ({"a.ts": ""}, ("node --test", DEFAULT)),
        ({"go.mod": ""}, ("go test ./...", "go.mod")),
        ({".github/workflows/a.yml": "- run: pytest $X\n- run: pytest -x\n"}, ("pytest -x", ".github/workflows/a.yml")),
        ({"package.json": "{broken", "a.py": ""}, ("python -m unittest discover", DEFAULT)),
    ],
)
def test_the_test_command_and_where_it_was_found(repo, files, first):
    found = [*Survey(candidate(repo, {}, files).new).commands, *commands.for_first_tests(files)]
    assert next((one.line, one.source) for one in found if one.kind == "test") == first
