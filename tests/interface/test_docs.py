"""The manual says what the code does."""

import re
import runpy
import shlex
import tomllib
from typing import get_args

import pytest
import typer
import yaml

from dietrich import __main__ as program
from dietrich.model.rules import DESCRIPTIONS
from dietrich.model.settings import Settings
from dietrich.model.verdict import Finding, Verdict
from dietrich_adapters.agents.protocol import Failure
from kit import manual
from kit.isolation import ROOT

REFERENCE = (ROOT / "docs/reference.md").read_text()
PLACEHOLDERS = {"HOST": "claude", "SECONDS": "5", "COMMAND": "run"}


def test_the_manual_has_every_command_setting_and_rule_id():
    script = runpy.run_path(ROOT / "scripts/reference.py")
    for page in script["PAGES"]:
        assert script["current"](page) == page.read_text(), "run `make docs`"
    rules = manual.PAGES["rules.md"].read_text()
    assert re.findall(r"(?m)^\| `([\w-]+)` \|", rules) == list(DESCRIPTIONS)


def test_the_reference_has_every_field_of_the_json():
    assert [name for name in (*Verdict.model_fields, *Finding.model_fields) if f"`{name}`" not in REFERENCE] == []


@pytest.mark.parametrize("page", manual.PAGES.values(), ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_listed_rule_id_is_one_that_the_code_can_give():
    """The other direction is checked for every verdict in every test, by `Done.json`."""
    source = "".join(file.read_text() for file in ROOT.glob("dietrich/**/*.py") if file.name != "rules.py")
    of_agents = {f"agent-{failure}" for failure in get_args(Failure)}
    assert of_agents <= DESCRIPTIONS.keys()
    assert [rule for rule in DESCRIPTIONS.keys() - of_agents if f'"{rule}"' not in source] == []


def test_every_file_that_the_architecture_names_exists():
    named = re.findall(r"`(\w+/[\w/]*(?:\.py)?)`", (ROOT / "docs/architecture.md").read_text())
    real = [path for path in named if "NAME" not in path and not path.startswith("refs/")]
    assert len(real) > 15
    assert [path for path in real if not (ROOT / path).exists() and not any(ROOT.glob(f"dietrich/**/{path}"))] == []


def test_the_manual_stays_short():
    pages = list(ROOT.glob("docs/*.md"))
    assert len(pages) <= 18
    assert sum(len(page.read_text().split()) for page in pages) <= 20_000


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/([\w-]+\.md)\)", manual.PAGES["README.md"].read_text().partition("## Manual")[2])
    assert sorted(listed) == sorted(manual.PAGES.keys() - {"README.md"})


def test_every_quoted_symptom_is_a_message_of_the_code():
    source = "".join(file.read_text() for file in ROOT.glob("dietrich/**/*.py"))
    symptoms = re.findall(r'(?m)^\| "([^"]+?)(?: …)?"', manual.PAGES["rules.md"].read_text())
    assert len(symptoms) > 10
    assert [words for words in symptoms if words not in source] == []


@pytest.mark.parametrize("page", manual.PAGES)
def test_no_command_hides_in_a_block_that_is_not_run(page):
    assert "code_block" not in [token.type for token in manual.tokens(page)]
    languages = {token.info for token in manual.tokens(page) if token.type == "fence"}
    assert languages <= {"sh", "console", "text", "toml", "json", "yaml", "python"}
    assert not re.search(r"(?m)^(\$|dietrich|git|make|python3?|pipx) ", "".join(manual.blocks(page, "text")))


@pytest.mark.parametrize("page", manual.PAGES)
def test_every_example_of_settings_is_valid(page):
    for block in map(tomllib.loads, manual.blocks(page, "toml")):
        if not block.keys() & {"project", "mcp_servers"}:  # These are for pyproject.toml and for Codex.
            Settings.model_validate(block, extra="forbid")


@pytest.fixture(scope="module")
def cli():
    return typer.main.get_command(program.application())


def parse(command, words):
    """Have the real command line read the words, and run nothing. A bare name may lack its arguments."""
    while words and words[0] in getattr(command, "commands", {}):
        command = command.commands[words[0]]
        words = words[1:]
    if hasattr(command, "commands"):
        assert set(words) <= options_of(command)
    elif words not in ([], ["--help"]):
        command.make_context("dietrich", words)


def options_of(command):
    own = {name for one in command.params for name in (*one.opts, *one.secondary_opts)}
    return own.union({"--help"}, *map(options_of, getattr(command, "commands", {}).values()))


def lines_of_workflows(page):
    jobs = [job for block in manual.blocks(page, "yaml") for job in yaml.safe_load(block)["jobs"].values()]
    return [line for job in jobs for step in job["steps"] for line in step.get("run", "").splitlines()]


@pytest.mark.parametrize("page", manual.PAGES)
def test_every_command_in_a_sentence_or_a_workflow_parses(page, cli):
    for line in [*manual.inline_code(page), *lines_of_workflows(page)]:
        if call := re.match(r"(?:git )?dietrich ([^>]*)", line):
            print(line)
            words = [PLACEHOLDERS.get(word, word) for word in shlex.split(call[1])]
            parse(cli, program._expand_shorthand(words))
        elif line.split()[0] in cli.commands and " -" in line:
            print(line)
            parse(cli, [PLACEHOLDERS.get(word, word) for word in shlex.split(line)])


def test_every_flag_in_a_sentence_exists(cli):
    of_others = {"--amend", "--no-verify", "--allowedTools", "--fail-on", "--auto-test"}
    of_others |= {"--bail", "--dots", "--frozen-lockfile", "--only-failures", "--parallel"}  # Those of bun and pnpm.
    named = {code.split()[0] for page in manual.PAGES for code in manual.inline_code(page) if code.startswith("--")}
    assert named - options_of(cli) - of_others == set()


def test_every_make_target_for_dietrichs_folder_exists():
    targets = set(re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text()))
    for page in ("README.md", "architecture.md", "benchmarks.md"):
        assert set(re.findall(r"(?m)(?:^|`)make ([\w-]+)", manual.PAGES[page].read_text())) <= targets
