"""Our own parsers give a result or a refusal for anything, and quickly. FUZZ=N tries N times as many inputs."""

import contextlib
import json
import os
import random
import time

import pytest

from dietrich.agents import answers
from dietrich.base.errors import DietrichError
from dietrich.brief import labels, literals
from dietrich.brief.answer import RatedPlan
from dietrich.git import patches
from dietrich.judge.checks.source import branches
from dietrich.judge.checks.source.literals import Literals
from dietrich.judge.review import anchor
from dietrich.judge.review.answer import Answer
from dietrich.report import markdown
from dietrich.run.plans.checklist import checklist
from dietrich.suites import commands
from dietrich_adapters import secrets
from dietrich_adapters.agents import adapter
from dietrich_adapters.agents.protocol import Call, Options, Reply
from dietrich_adapters.ecosystems import paths, registry
from dietrich_adapters.ecosystems.go import gotest
from dietrich_adapters.ecosystems.reports import junit, results
from dietrich_adapters.ecosystems.rust import libtest
from kit.isolation import ROOT
from kit.till import GOOD, PLAN, REMARK, SUITE

BITS = [*"\n\r\t\0 \"'`\\{}[]():,=#*-+@<>§0\u2028\udcff", "null", "[]", "{}", "-1", "1e999", "9" * 5000, "true", "```"]
PATCH = f'diff --git "a/t\\303" "b/t\\303"\nold mode 100644\nnew mode 100755\n--- a/t\n+++ b/t\n@@ -1,2 +1,2 @@\n a\n-b\n+{REMARK["quote"]}\n'
RUST = "/// ```\n/// f();\n/// ```\npub fn f() {}\n#[cfg(test)]\nmod tests {\n#[test]\nfn a() { assert!(true) }\n}\n"


def mutants(sample):
    rng = random.Random(len(sample))
    for _ in range(150 * int(os.environ.get("FUZZ", 1))):
        text = sample
        for _ in range(rng.randint(1, 4)):
            start = rng.randint(0, len(text))
            end = start + rng.choice([0, 1, 5, 40])
            other = rng.randint(0, len(text))
            text = text[:start] + rng.choice([*BITS, "", text[other : other + 30]]) + text[end:]
        started = time.process_time()
        yield text
        assert time.process_time() - started < 2, text


def raw(text):
    return text.encode(errors="surrogateescape")


def test_labels_and_checklists():
    for text in mutants("Do it\n**Verify:** `pytest -q` passes\nGrenzen:\n- src/**, a.py\n- [ ] one\n  - [x] two\n"):
        for line in (line for lines in labels.read(text).fields.values() for line in lines):
            assert all(word in line for word in literals.globs_in(line, "src".__eq__))
            assert all(word in line for word in literals.commands_in(line, [], "src".__eq__))
        with contextlib.suppress(DietrichError):
            assert all(item.parent is None or item.parent < place for place, item in enumerate(checklist(text)))


@pytest.mark.parametrize(
    "recording", ["claude-edit-success", "claude-usage-limit", "codex-edit-success", "gemini-edit", "opencode-edit"]
)
def test_event_streams(tmp_path, recording):
    name = recording.partition("-")[0]
    for text in mutants((ROOT / f"tests/recorded/{recording}.jsonl").read_text()):
        turn = adapter(name).turn(Options(name), Call("work", "", tmp_path, {}, 1), tmp_path)
        for line in text.split("\n"):
            turn.hear(line)
        assert type(turn.reply.text) is str
        assert type(turn.reply.tokens) is int


def test_reports(tmp_path):
    row = json.dumps({"id": "a::b", "status": "failed", "file": "a", "message": "no", "assertion": True})
    for text in mutants(f'{row}\n{{"end": true, "loaded": ["a"]}}\n'):
        (tmp_path / "x-1.jsonl").write_bytes(raw(text))
        found, _ = results.read(tmp_path, tmp_path)
        assert found.fault or "end" in text
    for text in mutants(
        '<testsuites><testsuite tests="1"><testcase name="a" time="1"><failure message="m"/></testcase></testsuite></testsuites>'
    ):
        (tmp_path / "x.xml").write_bytes(raw(text))
        assert junit.read([tmp_path / "x.xml"], tmp_path).runners == ["junit"]
    for text in mutants(
        '{"Action":"run","Package":"p","Test":"T"}\n{"Action":"fail","Package":"p"}\nrunning 1 test\ntest a ... FAILED\n'
    ):
        events = gotest.Events(raw=True)
        lines = libtest.Lines()
        assert all(events.read(line) == lines.read(line) == line for line in text.split("\n"))


def test_patches():
    for text in mutants(PATCH):
        with contextlib.suppress(DietrichError):
            assert all(line.old or line.new for change in patches.read(raw(text)) for line in change.lines("+- "))


@pytest.mark.parametrize(
    ("shape", "sample"),
    [(RatedPlan, PLAN), (Answer, {"verdict": "changes", "files": ["t"], "findings": [REMARK | {"path": "t"}]})],
)
def test_answers(tmp_path, shape, sample):
    agent = adapter("command")(Options("command"))
    call = Call("plan", "", tmp_path, {}, 1)
    changes = patches.read(raw(PATCH.replace("\\303", "")))
    for text in mutants(f"Here it is:\n```json\n{json.dumps(sample)}\n```"):
        answer, fault = answers.answer(lambda *_, text=text: Reply(text), agent, call, shape, lambda _: None)
        assert (answer is None) == bool(fault)
        for remark in getattr(answer, "findings", []):
            finding = anchor.graded(remark, changes, None, [])
            assert finding.grade == "B" or not finding.line
            assert "\n/" not in markdown.of_finding(finding.but(code="", replacement=None))


@pytest.mark.parametrize("path", ["a.py", "a.rs", "a.js", "a.go", "a.java", "a.rb", "a.swift"])
def test_source(path):
    ecosystem = registry.of_source(path)
    old = raw(RUST + '""">>> 1"""')
    for text in mutants(GOOD + SUITE + RUST + "X = {(1, 2): 3}\nif a == 'b': return 4\n"):
        source = paths.parse(path, raw(text))
        last_line = text.count("\n") + 1
        assert all(branch.line <= last_line for branch in branches.find(Literals(source)))
        assert source.without_prose().count(b"\n") + 1 == last_line
        assert all(ecosystem.blind_comparisons(source, old))
        if paths.of_kind("mixed")(path):
            assert ecosystem.with_tests_of(path, raw(text), raw(text)) == raw(text)
            assert isinstance(ecosystem.with_tests_of(path, raw(text), old), bytes)


@pytest.mark.parametrize(
    ("name", "suffix", "sample"),
    [
        ("package.json", ".js", '{"scripts": {"test": "jest"}}'),
        ("pyproject.toml", ".py", "[tool.pytest]\na = [1]\n"),
        ("tox.ini", ".py", "[testenv]\ncommands = pytest\n"),
        ("pom.xml", ".java", "<project><properties><skipTests>no</skipTests></properties><build/></project>"),
    ],
)
def test_manifests(name, suffix, sample):
    ecosystem = registry.of_source(suffix)
    for text in mutants(sample):
        assert all(found.line for found in commands.find(ecosystem, {name}, {name: text}, [], {}))
        assert isinstance(ecosystem.with_tests_of(name, raw(text), raw(sample)), bytes)


@pytest.mark.parametrize("piece", ["x", "1", " ", "\n", "a/", "x-", "`"])
def test_long_monotonous_text_takes_linear_time(piece):
    """A pattern that is quadratic would need many minutes for each."""
    started = time.process_time()
    for reader in (markdown.inline, markdown.block, secrets.scrub, labels.read):
        reader(f"{piece * 100_000}.")
    literals.commands_in(f"sort {piece * 100_000}.", [], "src".__eq__)
    assert time.process_time() - started < 20


@pytest.mark.parametrize(("said", "shown"), [("#1@all", "`#1` `@all`"), ("@a@b x!2#3", "`@a` `@b` `x!2` `#3`")])
def test_a_mention_right_after_a_reference_is_text_too(said, shown):
    assert markdown.inline(said) == shown
