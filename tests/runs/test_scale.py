"""The number of git processes does not grow with the number of files, and the shortcuts give git's own answers."""

import json
import sys

import pytest

from dietrich.git import Entry, Files, diff, trees
from kit import till
from kit.project import GREEN, RED

FEW = 2
MANY = 20
LEEWAY = 8
"""Two equal runs may differ by a few processes. One more for each file would add 18."""


def gits_started(project, act):
    """Return the result, and the number of git processes of Dietrich's."""
    trace = project.root / "trace"
    project.env = project.env | {"GIT_TRACE": str(trace)}
    done = act()
    return done, trace.read_text().count("trace: built-in: git")


def each(count, files):
    return {name.replace("N", str(n)): content for n in range(count) for name, content in files.items()}


def store(repo, files):
    return trees.edit(
        repo, repo.empty_tree, {path: Entry("100644", repo.store(content)) for path, content in files.items()}
    )


COUNTING = """
import atexit, collections, json, sys
from dietrich.__main__ import main
from dietrich.suites import baseline
from dietrich_adapters.ecosystems.code.syntax import Source

counts = collections.Counter()
watched = {baseline.run_baseline.__code__: lambda frame: "baselines"}
watched[Source.__init__.__code__] = lambda frame: frame.f_locals["content"].decode()
sys.setprofile(lambda frame, event, _: event == "call" and frame.f_code in watched and counts.update([watched[frame.f_code](frame)]))
atexit.register(lambda: print(json.dumps(counts), file=sys.stderr))
main()
"""


@pytest.mark.fast
def test_a_fix_of_one_line_does_nothing_twice(buggy):
    done, gits = gits_started(buggy, lambda: buggy.call(sys.executable, "-c", COUNTING, *buggy.run_words(till.FIX)))
    assert done.code == GREEN
    counts = json.loads(done.err.splitlines()[-1])
    assert counts["baselines"] == 1
    assert counts[till.BUGGY] == counts[till.GOOD] == 1
    assert gits <= 60


def test_a_run_starts_no_git_for_each_file(repository):
    base = {"dos/N.py": b"a = 1\r\nb = 2\r\n", "bin/N.py": "#!/usr/bin/env python\n", "partN/AGENTS.md": "Be brief."}
    work = (
        "mkdir new; for file in bin/*; do n=$(basename $file .py); chmod -x $file;"
        r"printf 'a = 1\nb = 2\n' > dos/$n.py; printf '\0%s' $n > new/$n.png; echo $n > new/$n.hidden;"
        "ln -s $n.png new/$n.link; echo $n > local_$n; done"
    )
    counts = []
    for count in (FEW, MANY):
        project = repository(till.FILES | each(count, base) | {".gitattributes": "*.hidden -diff\n"})
        step = till.FIX | {"sh": work}
        done, gits = gits_started(project, lambda: project.run(step, review=[till.APPROVE]))  # noqa: B023
        assert done.code == GREEN
        assert len(project.landed(done)) == 1 + 3 * count
        counts.append(gits)
    assert counts[1] <= counts[0] + LEEWAY


def test_a_check_starts_no_git_for_each_fault(repository):
    counts = []
    for count in (FEW, MANY):
        project = repository(till.FILES)
        change = {}
        for n in range(count):
            change[f"data/{n}.json"] = f'{{"{n}": }}'
            change[f"docs/{n}.md"] = f"<<<<<<< HEAD\n{n}\n"
            change[f"tools/program{n}"] = b"\x7fELF\0%d" % n
        done, gits = gits_started(project, lambda: project.check(change))  # noqa: B023
        assert done.code == RED
        assert {"does-not-parse", "conflict-marker", "build-output"} <= done.rules
        counts.append(gits)
    assert counts[1] <= counts[0] + LEEWAY


def test_a_check_starts_no_git_for_each_edited_data_file(repository):
    counts = []
    for count in (FEW, MANY):
        project = repository(till.FILES | {till.SOURCE: till.GOOD} | each(count, {"images/N.png": b"\0old"}))
        done, gits = gits_started(project, lambda: project.check(each(count, {"images/N.png": b"\0new"})))  # noqa: B023
        assert done.code == GREEN
        counts.append(gits)
    assert counts[1] <= counts[0] + LEEWAY


def test_text_that_is_marked_as_binary_is_read_in_every_batch(repo, monkeypatch):
    monkeypatch.setattr(diff, "MOST_PATHS_IN_A_CALL", 2)
    monkeypatch.setattr(diff, "LARGEST_TEXT", 300)
    (repo.root / ".gitattributes").write_text("* -diff\n")
    kept = b"".join(b"line %d\n" % n for n in range(20))
    base = store(repo, {"gone": b"old\n", "before": kept, "place": b"a file\n"})
    new = {f"text{n}": b"%d\n" % n * 60 for n in range(5)}
    tree = store(repo, new | {"after": kept + b"more\n", "image": b"\0\1\2\3\4", "place/inner": b"inside\n"})
    changes = {change.path: change for change in diff.changes(repo, base, tree)}
    edits = {path: {line.mark + line.text for line in change.lines("+-")} for path, change in changes.items()}
    assert edits == {f"text{n}": {f"+{n}"} for n in range(5)} | {
        "gone": {"-old"},
        "after": {"+more"},
        "image": set(),
        "place": {"-a file"},
        "place/inner": {"+inside"},
    }
    assert [path for path, change in changes.items() if change.binary] == ["image"]


def test_a_diff_that_was_read_before_is_still_too_large_for_a_review(repo, monkeypatch):
    tree = store(repo, {"a": b"line\n" * 100})
    assert diff.changes(repo, repo.empty_tree, tree)
    monkeypatch.setattr(diff, "MOST_BYTES", 100)
    with pytest.raises(diff.TooLarge):
        diff.changes(repo, repo.empty_tree, tree, limited=True)


def test_a_diff_to_a_name_follows_the_name(repo):
    for name in ("a", "b"):
        repo.keep("refs/heads/moving", store(repo, {name: b"x"}), None, name)
        assert diff.changed_paths(repo, repo.empty_tree, "moving") == [name]


def test_one_search_for_many_words_finds_what_one_for_each_does(repo):
    contents = [b"old-a.txt\n", b"x\na.txt, b.txt", b"data.txt a.txt_", b"\0 a.txt", b"caf\xe9 caf\xc3\xa9.txt\r\n"]
    files = Files(repo, store(repo, {f"odd: {n}\n": content for n, content in enumerate(contents)}))
    words = ["a.txt", "old-a.txt", "old", "txt", "b.txt", "café.txt", "absent", "."]
    found = files.grep_each(words)
    assert found == {word: files.grep([word], whole_words=True) for word in words}
    assert len(found["a.txt"]) == 2


def test_a_listing_finds_files_by_folder_and_by_name(repo):
    listing = repo.files(store(repo, dict.fromkeys(["a.b/x", "a/b/c/x", "a/y", "a0", "ab/x", "x"], b"")))
    assert listing.below("a") == ["a/b/c/x", "a/y"]
    assert listing.below("") == list(listing)
    assert listing.named(["x", "b"]) == ["a.b/x", "a/b/c/x", "ab/x", "x"]
    assert listing.folders == {"a.b", "a", "a/b", "a/b/c", "ab"}
