"""The manual says what the code does."""

import re
import runpy
from typing import get_args

import pytest

from dietrich.model.rules import DESCRIPTIONS
from dietrich.model.verdict import Finding, Verdict
from dietrich_adapters.agents.protocol import Failure
from kit.isolation import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = (ROOT / "docs/reference.md").read_text()


def test_the_reference_has_every_command_setting_and_rule_id():
    assert runpy.run_path(ROOT / "scripts/reference.py")["current"]() == REFERENCE, "run `make docs`"


def test_the_reference_has_every_field_of_the_json():
    assert [name for name in (*Verdict.model_fields, *Finding.model_fields) if f"`{name}`" not in REFERENCE] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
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
    named = [re.sub(r"^adapters/(?!dietrich_adapters)", "adapters/dietrich_adapters/", path) for path in named]
    real = [path for path in named if "NAME" not in path and not path.startswith("refs/")]
    assert len(real) > 15
    assert [path for path in real if not (ROOT / path).exists() and not any(ROOT.glob(f"dietrich/**/{path}"))] == []
