"""At each limit of docs/trust.md: a refusal before any work, or a word about what was left out."""

import pytest

from kit.project import GREEN, INCONCLUSIVE, WRONG_CALL
from kit.till import APPROVE, FIX, GOOD, SOURCE, TASK

MB = 1 << 20
FORGE = ["--forge=gitea", "--api-url=http://127.0.0.1:9", "--repo=a/b", "--pr=1"]


@pytest.mark.parametrize(
    ("file", "size", "words", "said"),
    [
        ("task", 100_001, ["run", "--file", "task"], "longer than 100,000 characters"),
        ("task", MB + 1, ["run", "--file", "task"], "task is larger than the limit of 1 MB"),
        ("task", MB + 1, ["board", "add", "--file", "task"], "limit of 1 MB"),
        ("soul", MB + 1, ["run", TASK, "--soul", "soul"], "limit of 1 MB"),
        (".dietrich.toml", MB + 1, ["check"], ".dietrich.toml is larger than the limit of 1 MB"),
        ("patch", 20 * MB + 1, ["check", "--patch", "patch"], "limit of 20 MB"),
        ("patch", 20 * MB + 1, ["review", "--patch", "patch"], "limit of 20 MB"),
        ("verdict", 5 * MB + 1, ["ci", *FORGE, "--from", "verdict"], "limit of 5 MB"),
    ],
)
def test_a_file_that_is_too_large(buggy, file, size, words, said):
    buggy.write({file: "#" * size})
    buggy.env["DIETRICH_TEST"] = f"touch {buggy.root}/ran"
    done = buggy.dietrich(*words, "--json")
    assert done.code == WRONG_CALL
    assert said in done.json["error"]["cause"]
    assert not (buggy.root / "ran").exists()


def test_input_without_end(buggy):
    done = buggy.call("sh", "-c", "yes | dietrich run -")
    assert done.code == WRONG_CALL
    assert "limit of 1 MB" in done.err


@pytest.mark.fast
def test_a_diff_that_is_too_large_to_review(buggy):
    buggy.write({f"{number}.txt": f"{number}{'x' * 9999}\n" * 750 for number in range(3)})
    done = buggy.dietrich("review", *buggy.cast(review=[APPROVE]))
    assert done.code == WRONG_CALL
    assert "larger than 20 MB" in done.err
    assert buggy.briefs("review") == []


@pytest.mark.fast
def test_an_instruction_that_is_too_long(buggy):
    buggy.dietrich("board", "add", TASK)
    done = buggy.dietrich("steer", "x" * 100_001)
    assert done.code == WRONG_CALL
    assert "longer than 100,000 characters" in done.err


def test_rules_that_are_too_long_keep_their_ends(buggy):
    buggy.commit({"AGENTS.md": f"First rule.\n{'Padding. ' * 5000}\nLast rule.\n"})
    done = buggy.run(FIX)
    assert "First rule." in (brief := buggy.briefs()[0])
    assert "Last rule." in brief
    assert len(brief) < 25_000
    assert "AGENTS.md is longer than 20,000 characters" in done.err


def test_a_diff_that_is_too_large_to_check(sound):
    done = sound.check({"table.csv": "1\n" * 1_000_001}, f"--test=touch {sound.root}/ran")
    assert done.code == WRONG_CALL
    assert "1,000,001 changed lines" in done.json["error"]["cause"]
    assert not (sound.root / "ran").exists()


def test_source_that_is_too_large_to_read(sound):
    done = sound.check({"table.py": "x = 1\n" * 200_000})
    assert done.code == GREEN
    assert any("too large" in line and "table.py" in line for line in done.json["not_checked"])


@pytest.mark.slow
def test_more_data_files_than_are_looked_up(sound):
    sound.commit({f"data/{number:03}.json": "1" for number in range(502)})
    done = sound.check({f"data/{number:03}.json": "2" for number in range(502)} | {SOURCE: f"{GOOD}\n"})
    assert any("Too many" in line and "data/500.json, data/501.json." in line for line in done.json["not_checked"])


def test_a_report_that_is_too_large(sound):
    done = sound.check({}, "--test", "{ echo '<testsuite>'; head -c 34000000 /dev/zero; } > big.xml")
    assert done.code == INCONCLUSIVE
    assert "larger than 32 MB" in done.finding("report-broken")["what"]
