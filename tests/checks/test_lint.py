"""Only new complaints of the project's own linter and type checker count."""

import json

import pytest

from dietrich.judge.checks.lint import linters
from dietrich.model.contract import Contract
from dietrich.model.settings import Settings
from dietrich.suites.survey import Survey
from dietrich_adapters.ecosystems.reports import complaints
from kit import isolation
from kit.candidates import candidate
from kit.project import GREEN, NEEDS_YOU, RED
from kit.till import BUGGY, FILES, GOOD, SOURCE, WRONG

RUFF = {"pyproject.toml": '[tool.ruff.lint]\nselect = ["F", "E501"]\n'}
EDIT = {SOURCE: f"# The till.\n{GOOD}"}


def with_lint(recipe):
    return {"Makefile": f"{FILES['Makefile']}lint:\n\t{recipe}\n"}


def news(done):
    found = [one for one in done.json["findings"] if one["rule"] == "new-lint"]
    return [line for one in found for line in one["detail"].splitlines()]


def said(done):
    return " ".join([*done.json["not_checked"], *done.json["evidence"]])


def test_ruff_and_mypy_count_only_for_what_is_new(sound):
    old = "import os\n\n\ndef half(a: int) -> int:\n    return a / 2\n" + "# Kept.\n" * 9
    long = f'TEXT = "{"a " * 50}"\n'
    settings = RUFF["pyproject.toml"] + '[tool.mypy]\npretty = true\nfiles = ["lib"]\n'
    sound.commit({"pyproject.toml": settings, "lib/a.py": old, "lib/b.py": f"import re\n{long}", "lib/c.py": "C = 1\n"})
    change = {
        "lib/a.py": None,
        "lib/new name.py": f"\n\n{old}\n\ndef third(a: int) -> int:\n    return a / 3\n",
        "lib/b.py": "import sys\n" + long.replace("a a", "b b b"),
        "lib/c.py": "import re\nC = 1\n",
    }
    done = sound.check(change)
    assert done.code == GREEN
    assert [line.split(": ")[0] for line in news(done)] == ["lib/b.py:1", "lib/new name.py:20"]
    assert "`sys` imported but unused" in news(done)[0]


@pytest.mark.fast
def test_a_complaint_goes_back_once_and_then_needs_a_person(buggy):
    buggy.commit(RUFF)
    step = {"write": {SOURCE: f"import os\n{GOOD}"}}
    done = buggy.run(step, step, step)
    assert buggy.refused(done, NEEDS_YOU) == {"new-lint"}
    first, second = buggy.briefs()
    assert "Dietrich also runs `ruff check .`, where installed" in first
    assert "till.py:1: " in second
    assert "`os` imported but unused" in second


def test_strict_makes_it_binding_and_off_leaves_it_out(sound):
    sound.commit(RUFF)
    assert sound.check({SOURCE: f"import os\n{GOOD}"}, "--proof", "strict").rules == {"new-lint"}
    done = sound.check({}, "--proof", "off")
    assert not news(done)
    assert "`ruff check .` was left out: `proof` is off." in done.json["not_checked"]


def test_it_runs_no_more_often_than_it_must(sound):
    log = sound.root / "log"
    sound.commit(with_lint(f"echo ran >> '{log}'; ruff check .") | RUFF)
    assert sound.check({"README.md": "# The till\n"}).code == GREEN
    assert sound.check({SOURCE: WRONG}).code == RED
    assert not log.exists()
    done = sound.check(EDIT)
    assert log.read_text() == "ran\n"
    assert "`make lint`: no complaints" in said(done)
    assert "`ruff check .`" not in said(done)


@pytest.mark.parametrize(
    "recipe, why",
    [
        ("no-such-linter", "it cannot start here"),
        ("python -m no_such_linter", "it cannot start here"),
        ("echo '# Tidied.' >> till.py; echo 'till.py:1: tidied'; exit 1", "it rewrites till.py"),
        ("sleep 60", "it timed out"),
    ],
)
def test_a_linter_that_does_not_work_neither_blocks_nor_alters(repository, recipe, why):
    project = repository(FILES | with_lint(recipe) | {SOURCE: BUGGY})
    done = project.run({"write": {SOURCE: GOOD}}, flags=["--test-timeout", "4"] if "sleep" in recipe else [])
    assert project.landed(done) == [SOURCE]
    assert project.read(SOURCE) == GOOD
    assert f"`make lint` was left out: {why}." in done.json["not_checked"]


def test_output_with_no_places_counts_only_if_the_base_passes(sound):
    sound.commit(with_lint("! grep -h TODO till.py"))
    assert "# TODO: one" in news(sound.check({SOURCE: f"# TODO: one\n{GOOD}"}))
    sound.commit({})
    done = sound.check({SOURCE: f"# TODO: two\n{GOOD}"})
    assert not news(done)
    assert "cannot be compared" in said(done)


def test_old_complaints_that_an_earlier_one_hid_are_not_new(sound):
    sound.commit(
        with_lint("ruff check till.py && ruff check old.py") | {SOURCE: f"import os\n{GOOD}", "old.py": "import re\n"}
    )
    assert "`make lint`: no new complaints" in said(sound.check({SOURCE: GOOD}))


def test_a_download_that_the_change_brings_is_not_run(sound):
    mark = sound.root / "ran"
    sound.commit(with_lint("true"))
    done = sound.check(with_lint(f"touch '{mark}' || pip install ruff"))
    assert "`make lint` was left out: it may download something." in done.json["not_checked"]
    assert not mark.exists()


def scripts(**lines):
    return {"package.json": json.dumps({"scripts": lines})}


@pytest.mark.parametrize(
    "files, checks, chosen",
    [
        (RUFF | with_lint("ruff check src"), {}, ["make lint"]),
        (RUFF | with_lint("ruff check --fix ."), {}, ["ruff check ."]),
        (RUFF | with_lint("pre-commit run -a"), {}, ["ruff check ."]),
        ({"Makefile": "TOOL := bin/tool\nlint: $(TOOL)\n\t$(TOOL)\n$(TOOL):\n\tcurl -o $@ $(URL)\n"}, {}, []),
        ({"Makefile": "RUN ?= uvx\nlint:\n\t$(RUN) ruff check\n"}, {}, []),
        (
            {"Makefile": "lint: ## Needs no curl or pip install\n\truff check\nsetup:\n\tpip install .\n"},
            {},
            ["make lint"],
        ),
        (with_lint("./lint.sh") | {"lint.sh": "go run example.invalid/lint@v1\n"}, {}, []),
        (scripts(lint="eslint .", prelint="npm ci", typecheck="tsc"), {}, ["npm run typecheck"]),
        (scripts(lint="run-s lint:*", **{"lint:js": "eslint --fix ."}), {}, []),
        (scripts(lint="eslint . && tsc", typecheck="tsc"), {}, ["npm run lint"]),
        (scripts(lint="eslint .", typecheck="tsc"), {"style": "npm run lint"}, ["npm run typecheck"]),
        ({"pyproject.toml": "[tool.ruff]\nfix = true\n"}, {}, ["ruff check . --no-fix"]),
        (RUFF, {"style": "ruff check src"}, []),
        (RUFF, {"lint": "./our-linter"}, []),
        ({"setup.cfg": "[mypy]\n", ".github/workflows/ci.yml": "- run: mypy src\n"}, {}, ["mypy src"]),
        ({"api/go.mod": "module api\n", "ruff.toml": ""}, {}, ["ruff check .", "cd api && go vet ./..."]),
    ],
)
def test_which_commands_are_chosen(repo, files, checks, chosen):
    survey = Survey(candidate(repo, files, {}).old)
    assert [linter.line for linter in linters.first_choices(survey, Settings(checks=checks), Contract())] == chosen


@pytest.mark.parametrize(
    "output, expected",
    [
        ("./src/a.py:3:1: E1 bad\nsrc/a.py:3: note: see\nFound 1 error in 1 file", ["web/src/a.py:3: E1 bad"]),
        ('F1 bad\n --> src/a.py:3:1\n  |\n3 | open("src/a.py:9")\n  | ^\nhelp: mend', ["web/src/a.py:3: F1 bad"]),
        ("app/[id]/(b) c.ts(3,1): error TS1: bad\n  More.", ["web/app/[id]/(b) c.ts:3: error TS1: bad"]),
        (
            "\n/web/src/a.py\n  3:1  error  bad  rule\n\n1 problem\n  1 error is fixable",
            ["web/src/a.py:3: error bad rule"],
        ),
        ("FILE: /web/src/a.py\n---\n 3 | ERROR | bad\n", ["web/src/a.py:3: ERROR | bad"]),
        ("\nIn src/a.py line 3:\necho $a\n     ^-- SC2086: bad\n", ["web/src/a.py:3: SC2086: bad"]),
        ("lint src/a.py\nChecking src/a.py\nWould reformat: src/a.py", ["web/src/a.py: Would reformat: src/a.py"]),
        ("only.py\n/usr/lib/a.py:3: bad", ["web/lib/only.py"]),
    ],
)
def test_the_usual_layouts_are_read(output, expected):
    files = ["src/a.py", "web/src/a.py", "web/app/[id]/(b) c.ts", "web/lib/only.py"]
    assert list(map(str, complaints.read(output, files, "web"))) == expected


@pytest.mark.slow
def test_eslint_and_tsc(sound, needs):
    for program in ("node", "eslint", "tsc"):
        needs(program)
    (sound.path / "web/node_modules/.bin").mkdir(parents=True)
    for program in ("eslint", "tsc"):
        (sound.path / "web/node_modules/.bin" / program).symlink_to(isolation.TOOLS / "node_modules/.bin" / program)
    base = {
        "package.json": scripts(lint="eslint .", typecheck="tsc")["package.json"],
        "eslint.config.mjs": 'export default [{ rules: { eqeqeq: "error" } }];\n',
        "tsconfig.json": '{"compilerOptions": {"noEmit": true, "lib": ["es5"], "types": [], "skipLibCheck": true}}',
        "a.js": "a == 1;\n",
        "b.ts": "export const b = 1;\nexport const old: string = 1;\n",
        "c.ts": 'import { b } from "./b";\nexport const c: number = b;\n',
    }
    sound.commit({f"web/{path}": content for path, content in base.items()} | {".gitignore": "node_modules\n"})
    done = sound.check({"web/a.js": "b == 2;\na == 1;\n", "web/b.ts": "\n" + base["b.ts"].replace("b = 1", 'b = "1"')})
    assert [line.split(": ")[0] for line in news(done)] == ["web/a.js:1", "web/c.ts:2"]


@pytest.mark.slow
def test_go_vet(sound, needs):
    needs("go")
    old = "func old(a int) int {\n\ta = a\n\treturn a\n}\n"
    sound.commit({"api/go.mod": "module api\n\ngo 1.21\n", "api/a.go": f"package api\n\n{old}"})
    done = sound.check(
        {"api/a.go": f"package api\n\n{old.replace('old', 'added').replace('a = a', 'b := a; b = b')}\n{old}"}
    )
    assert news(done) == ["api/a.go:4: self-assignment of b"]
