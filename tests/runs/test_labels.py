"""The contract fields that users write, and the commands that a survey finds."""

import json

import pytest

from dietrich.agents.prompts import render
from dietrich.brief import draft, editing, labels, literals
from dietrich.brief.answer import Plan
from dietrich.brief.setting_aside import OldFailures
from dietrich.model.result import Result
from dietrich.runner.job import Job
from dietrich.suites import commands, scripts
from dietrich.suites.baseline import Baseline
from dietrich.suites.survey import Survey
from dietrich_adapters.ecosystems.protocol import Command
from kit.candidates import candidate
from kit.till import FILES, PLAN, SOURCE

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
    "sample",
    [
        "~~~\nVerify: `make clean`\n~~~",
        "````\n```\nVerify: `make clean`\n```\n````",
        "\n    Verify: `make clean`",
        "<!--\nVerify: `make clean`\n-->",
        "```\nSteps to reproduce\nOutcome: x\n```",
    ],
)
def test_a_sample_is_no_field(sample):
    assert labels.read(f"Do it\n{sample}\n\nFiles: a.py").fields == {"boundaries": ["a.py"]}


@pytest.mark.parametrize(
    "block", ["```sh\nmake a\n\nmake b\n```", "~~~\nmake a\nmake b\n~~~", "\n    make a\n    make b"]
)
def test_a_code_block_below_a_label_is_its_value(block):
    assert labels.read(f"Do it\nVerify:\n{block}").fields == {"verification": ["`make a`", "`make b`"]}


exists = {".", "src", "docs", "tests", "Makefile", "My Notes"}.__contains__


@pytest.mark.parametrize(
    ("line", "globs"),
    [
        ("src/**, tests/", ["src/**", "tests/"]),
        ("`src` README.md", ["src", "README.md"]),
        ("shop.properties, a.c, .env, App.R", ["shop.properties", "a.c", ".env", "App.R"]),
        ("Makefile, Dockerfile", ["Makefile", "Dockerfile"]),
        ("./Dockerfile", ["./Dockerfile"]),
        ("src/new", ["src/new"]),
        ("My Notes", ["My Notes"]),
        ("everything but src/legacy.py", []),
        ("stay within the pricing code", []),
        ("do not touch docs", []),
        ("inte docs", []),
        ("n/a", []),
        ("backend, frontend", []),
    ],
)
def test_only_a_list_of_paths_is_enforced(line, globs):
    assert literals.globs_in(line, exists) == globs


KNOWN = ["make lint", "python -m unittest"]


@pytest.mark.parametrize(
    "line",
    [
        "pytest",
        "pytest -q",
        "pytest tests",
        "pytest tests/a.py::test_b -k test_total -n 4",
        "make lint",
        "make lint && ./check.sh",
        "CI=1 python -m pytest",
        "git diff --exit-code",
        "grep -q Fixed README.md",
        "grep -q 'it is fixed' README.md",
        "test -f NEWS.md",
        "sh check.sh",
    ],
)
def test_a_command_needs_no_backticks(line):
    assert literals.commands_in(line, KNOWN, exists) == [line]


@pytest.mark.parametrize(
    "line",
    [
        "sort order stays stable",
        "sort order",
        "sort ordningen bevaras",
        "make sure it works",
        "make sure --export writes out.csv",
        "make tests pass",
        "test that src/a.py loads",
        "find no regressions in the output.",
        "time < 2s",
        "go through README.md",
        "pytest -q passes",
        "`sort` keeps the order",
    ],
)
def test_prose_is_not_run(line):
    assert literals.commands_in(line, KNOWN, exists) == []


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("`make docs` is green, and `total` is shorter", "make docs"),
        ("$ make all", "make all"),
        ("`make` passes", "make"),
    ],
)
def test_a_marked_command_is_run(line, command):
    assert literals.commands_in(line, KNOWN, exists) == [command]


@pytest.mark.parametrize(
    ("line", "is_command"),
    [
        ("npm run build", True),
        ("make docs", True),
        ("make sure", False),
        ("make docs clearer", False),
        ("npm works", False),
    ],
)
def test_a_script_of_the_project_needs_no_backticks(repo, line, is_command):
    files = {"package.json": '{"scripts": {"build": "tsc"}}', "Makefile": "docs:\n\tmkdocs build\n"}
    assert scripts.is_declared(candidate(repo, files, {}).old, "", line) == is_command


class TestTheContract:
    @pytest.fixture
    def survey(self, repo):
        return Survey(candidate(repo, {}, FILES).new)

    def drafted(self, survey, task="Do it", tests_first=False, **answer):
        main = Baseline(Command("test", "pytest", ""), Job("", "", "pytest"), Result("pytest"), no_tests=tests_first)
        return draft.contracts(task, survey, KNOWN, main, OldFailures(), Plan.model_validate(PLAN | answer))

    def test_a_line_that_is_not_run_is_kept_and_named(self, survey):
        [contract] = self.drafted(survey, "Do it\nVerify: sort order stays stable")
        assert contract.verification == ["sort order stays stable"]
        assert contract.commands == []
        assert '"sort order stays stable" was not run' in contract.caveats[0]

    def test_the_planners_fields_say_what_is_a_command(self, survey):
        [contract] = self.drafted(survey, verification=["make lint", "make it all"], criteria=["`make lint` is new"])
        assert contract.commands == ["make lint"]
        assert contract.proposed == ["make it all"]
        assert contract.verification == ["make lint", "`make lint` is new"]

    def test_each_boundary_of_the_planner_is_a_glob(self, survey):
        boundaries = [SOURCE, "shop.properties", "Dockerfile", "My Notes.md", "app/(shop)/page.tsx"]
        assert self.drafted(survey, boundaries=boundaries)[0].paths == boundaries

    @pytest.mark.parametrize("boundary", ["the pricing code", "!"])
    def test_boundaries_that_can_match_nothing_are_dropped(self, survey, boundary):
        [contract] = self.drafted(survey, boundaries=[boundary])
        assert contract.paths == []
        assert "were dropped" in contract.caveats[0]

    def test_the_planners_globs_stand_in_for_the_users_prose(self, survey):
        [contract] = self.drafted(survey, "Do it\nBoundaries: do not touch tests")
        assert contract.boundaries == ["do not touch tests", *PLAN["boundaries"]]
        assert contract.paths_are_a_guess
        assert "is not a list of paths" in contract.caveats[0]

    def test_a_new_file_in_the_users_list(self, survey):
        [contract] = self.drafted(survey, "Do it\nBoundaries:\n- tests\n- Dockerfile")
        assert contract.paths == ["tests", "Dockerfile"]
        assert not contract.paths_are_a_guess

    def test_each_step_says_what_may_change(self, survey):
        steps = self.drafted(survey, may_change=["ci", "unheard-of"], then=[{"outcome": "B", "may_change": "tests"}])
        assert [step.may_change for step in steps] == [["ci"], ["tests"]]

    @pytest.mark.parametrize(("only_adds_tests", "count"), [(None, 2), (True, 1)])
    def test_a_word_in_the_outcome_does_not_spare_the_first_tests(self, survey, only_adds_tests, count):
        answer = {"outcome": "Show the latest price", "boundaries": [], "only_adds_tests": only_adds_tests}
        assert len(self.drafted(survey, tests_first=True, **answer)) == count

    def test_editing_keeps_the_meaning_of_untouched_lines(self, survey):
        answer = {"verification": ["make lint"], "criteria": ["`touch x` works"], "boundaries": ["Dockerfile"]}
        before = self.drafted(survey, may_change=["ci"], **answer)
        words = render("steps", steps=before, blanks=True).replace("- make lint", "- make lint\n- pytest -q")
        [after] = editing.edited(words, before, survey)
        assert after.commands == ["make lint", "pytest -q"]
        assert after.paths == ["Dockerfile"]
        assert after.paths_are_a_guess
        assert after.may_change == ["ci"]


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
