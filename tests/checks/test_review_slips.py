"""No slip of form loses a reviewer's serious finding, and no change hides a file from the reviewer."""

import json

import pytest

from dietrich.git import patches
from dietrich.judge.review import anchor, parts
from dietrich.judge.review.answer import Remark
from kit.project import GREEN, INCONCLUSIVE, RED
from kit.till import APPROVE, GOOD, REMARK, SOURCE

CHANGES = patches.read(b"""diff --git a/src/shop/old.py b/src/shop/calc.py
rename from src/shop/old.py
rename to src/shop/calc.py
--- a/src/shop/old.py
+++ b/src/shop/calc.py
@@ -1,2 +1,4 @@
 def total(items):
-    return legacy(items)
+    return add_up(
+        items, "net",
+    )
diff --git a/other.py b/other.py
--- a/other.py
+++ b/other.py
@@ -1 +1 @@
-a = 1
+a = 2
""")
APPROVAL = {"verdict": "approve", "files": [SOURCE], "findings": []}
OBJECTION = APPROVAL | {"verdict": "changes", "findings": [REMARK]}
INVENTED = REMARK | {"quote": "eval(items)", "what": "It evaluates its input."}


def place(**fields):
    remark = Remark.model_validate(REMARK | {"path": "src/shop/calc.py", "quote": "return add_up("} | fields)
    return anchor.graded(remark, CHANGES, None, []).place


def review(project, *answers, change=None):
    project.write(change or {SOURCE: GOOD})
    return project.dietrich("review", *project.cast(review=[{"say": answer} for answer in answers]), "--json")


@pytest.mark.parametrize(
    "path",
    [
        "shop/calc.py",
        "calc.py",
        "./shop/calc.py",
        "b/shop/calc.py",
        "a/src/shop/old.py",
        "/tmp/x/src/shop/calc.py",
        "src\\shop\\calc.py",
        "`src/shop/calc.py:2-4`",
        "SRC/Shop/calc.py#L2",
    ],
)
def test_a_path_is_matched_leniently(path):
    assert anchor.named(path, CHANGES) == CHANGES[:1]
    assert place(path=path) == "src/shop/calc.py:2"


@pytest.mark.parametrize(
    "fields",
    [
        {"quote": 'return add_up( items, "net", )'},
        {"quote": "return add_up(items, 'net')"},
        {"quote": "return\n\tadd_up("},
        {"quote": '    2 +     return add_up(\n    3 +         items, "net",'},
        {"quote": "2: return add_up("},
        {"quote": "```python\nreturn add_up(\n```"},
        {"quote": "return add_up(... more)"},
        {"quote": "-    return legacy(items)\n+    return add_up("},
        {"line": 90},
        {"line": "2-4", "tag": "bug", "test": "none", "why": None},
        {"path": "unknown.py"},
    ],
)
def test_a_quote_is_matched_leniently(fields):
    assert place(**fields) == "src/shop/calc.py:2"


def test_a_line_outside_the_hunks_is_a_place(buggy):
    tail = "\n" * 9 + "LIMIT = 100\n"
    buggy.commit({SOURCE: buggy.read(SOURCE) + tail})
    answer = OBJECTION | {"findings": [REMARK | {"quote": "LIMIT = 100"}]}
    done = review(buggy, answer, change={SOURCE: GOOD + tail})
    assert done.finding("review")["line"] == (GOOD + tail).count("\n")


@pytest.mark.parametrize(
    ("answers", "code", "calls"),
    [
        ([OBJECTION | {"verdict": "approve"}], RED, 1),
        ([OBJECTION | {"verdict": "REQUEST_CHANGES"}], RED, 1),
        ([APPROVAL | {"verdict": "Approved."}], GREEN, 1),
        ([APPROVAL | {"verdict": "disapprove"}], INCONCLUSIVE, 2),
        ([APPROVAL | {"verdict": "changes", "unmet_subgoals": ["Nobody set this."]}], INCONCLUSIVE, 2),
        ([OBJECTION | {"findings": [REMARK, REMARK | {"severity": "minor"}]}], RED, 1),
        ([OBJECTION | {"findings": [REMARK | {"severity": "critical"}]}], RED, 2),
        ([OBJECTION | {"findings": [REMARK | {"severity": word}]} for word in ("nit", "Minor")], GREEN, 2),
        ([OBJECTION | {"findings": [INVENTED]}, APPROVAL], GREEN, 2),
        ([OBJECTION | {"findings": [INVENTED]}, "No idea."], INCONCLUSIVE, 2),
        (["No idea.", OBJECTION | {"findings": [INVENTED]}], RED, 2),
        ([OBJECTION | {"findings": [INVENTED, REMARK]}, APPROVAL], RED, 2),
        ([OBJECTION | {"files": []}, APPROVAL], RED, 2),
        ([f"{json.dumps(OBJECTION)} and later {json.dumps(APPROVAL)}"], INCONCLUSIVE, 2),
        ([f"{json.dumps(OBJECTION)} and later {json.dumps(APPROVAL)}", OBJECTION], RED, 2),
        ([f"{json.dumps(OBJECTION)[:-1]},}} and later {json.dumps(APPROVAL)}"], INCONCLUSIVE, 2),
        ([f"{json.dumps(APPROVAL)} but also {json.dumps(REMARK)}"], INCONCLUSIVE, 2),
        ([f"{json.dumps(OBJECTION)[:-1]}, {json.dumps(APPROVAL)[1:]}"], INCONCLUSIVE, 2),
        ([f'{json.dumps(APPROVAL)} {{"files": ["dist"]}} {json.dumps(APPROVAL)}'], GREEN, 1),
    ],
)
def test_what_comes_of_a_slip(buggy, answers, code, calls):
    assert review(buggy, *answers).code == code
    assert len(buggy.briefs("review")) == calls


def test_the_second_question_shows_the_first_answer(buggy):
    review(buggy, OBJECTION | {"findings": [INVENTED]}, APPROVAL)
    assert INVENTED["what"] in buggy.briefs("review")[1]


def test_a_bare_name_does_not_account_for_two_files(buggy):
    done = review(buggy, APPROVAL | {"files": ["x.py"]}, change={"one/x.py": "a = 1\n", "three/x.py": "b = 1\n"})
    assert done.code == INCONCLUSIVE


def test_only_the_base_says_what_is_generated(buggy):
    attributes = "gen/* linguist-generated\ngen/own.py -linguist-generated\n"
    buggy.commit({".gitattributes": attributes, "old_pb2.py": "", "moved.py": GOOD, "gen/a.py": "", "gen/own.py": ""})
    shown = ["new_pb2.py", "new.min.js", "uv.lock", "gen/own.py"]
    buggy.write({path: f"SHOWN = '{path}'\n" for path in [*shown, "old_pb2.py", "gen/a.py"]})
    buggy.write({"moved.py": None, "gen/moved.py": GOOD + "SHOWN = 'gen/moved.py'\n"})
    buggy.write({"long.py": f"SHOWN = 'long.py'\n# {'x' * 70_000}\n", "Cargo.lock": "a = 1\n" * 50_000})
    done = buggy.dietrich("review", *buggy.cast(review=[APPROVE]), "--json")
    (brief,) = buggy.briefs("review")
    assert brief.count("SHOWN") == len([*shown, "gen/moved.py", "long.py"])
    assert len(brief) < 40_000
    listed = " ".join(done.json["not_checked"])
    assert "(generated): gen/a.py, old_pb2.py." in listed
    assert "lock file): Cargo.lock." in listed
    assert "characters): long.py." in listed


def test_a_bare_patch_has_no_generated_file():
    changes = patches.read(b"--- a/a_pb2.py\n+++ b/a_pb2.py\n@@ -1 +1 @@\n-a\n+b\n")
    assert parts.skipped(changes, [], None) == {}


def test_a_nul_byte_does_not_hide_source_from_the_reviewer(sound):
    sound.write({"hidden.js": "// \0\nexports.total = () => 700;\n", "film.ts": b"G@\0\x10\xff\xfe"})
    sound.dietrich("review", *sound.cast(review=[{"findings": []}]))
    assert "exports.total = () => 700;" in sound.briefs("review")[0]
    assert "G@" not in sound.briefs("review")[0]
