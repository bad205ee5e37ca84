"""The manual says what the code does."""

import re
import runpy

import pytest

from dietrich.model.verdict import Finding, Verdict
from kit.isolation import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = (ROOT / "docs/reference.md").read_text()


def test_the_reference_has_every_command_and_setting():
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


def test_every_rule_of_the_gate_has_its_entry():
    source = "".join(file.read_text() for file in ROOT.glob("dietrich/judge/gate/**/*.py"))
    ids = set(re.findall(r'(?:rule=|_red\(|finding\()"([a-z-]+)"', source))
    assert len(ids) > 20
    assert [name for name in ids if f"`{name}`" not in (ROOT / "docs/gate.md").read_text()] == []
