"""`show --html`: a run as one page."""

import re
from html.parser import HTMLParser

import pytest

from kit.project import GREEN, RED, WRONG_CALL
from kit.till import APPROVE, BOTCH, FIX, GOOD, NOTE, REMARK, SOURCE, SUITE, TESTS, TWO_STEPS

MARKUP = "</pre></title><img src=x onerror=alert(1)> {{ 6 * 7 }}"
PRIVATE_KEY = "\n".join(["-----BEGIN RSA PRIVATE " + "KEY-----", "MIIEow" + "aB3" * 19, "Qx7" * 21, "-----END"])


class Page(HTMLParser):
    def __init__(self, project, *run):
        super().__init__()
        self.elements = []
        self.text = ""
        assert project.dietrich("show", *run, "--html", "../out/run.html").code == GREEN
        self.source = project.read("../out/run.html")
        self.feed(re.sub(r"(?s)<style>.*?</style>", "", self.source))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def rows(self, kind):
        return re.findall(rf'<tr class="[^"]*{kind}[^"]*"><td>\d*</td><td>(\d*)</td><td>(.*?)</td>', self.source)

    def has_in_order(self, *parts):
        return bool(re.search("(?s)" + ".*".join(map(re.escape, parts)), self.text))


@pytest.mark.fast
def test_the_verdict_comes_first_and_then_each_step_with_its_rounds(buggy):
    assert buggy.run(BOTCH, FIX, NOTE, plan=[{"say": TWO_STEPS}]).code == GREEN
    page = Page(buggy)
    first_step = ["Step 1", "price * quantity", "Round 1", "delegate, you review", "test_quantity", "Round 2"]
    assert page.has_in_order("GREEN", "Time", "Cost", "Plan", *first_step, "Step 2", "A total is price times quantity")
    assert page.has_in_order("Round 2", "The evidence against the last round", "Step 2")
    anchors = {f"#{attributes['id']}" for _, attributes in page.elements if "id" in attributes}
    assert {attributes["href"] for _, attributes in page.elements if "href" in attributes} <= anchors
    assert not re.search(r"<script|<link|src=|url\(|@import", page.source)


def test_a_finding_stands_at_its_line(buggy):
    buggy.run(FIX, review=[{"findings": [REMARK]}])
    row, card = re.search(r'<tr class="added">(.*)</tr>\n<tr class="note">((?s:.*?))</tr>', Page(buggy).source).groups()
    assert "price * quantity" in row
    assert REMARK["why"] in card


def test_every_untested_line_is_marked(sound):
    lines = [f"        cents += {number}" for number in range(12)]
    source = GOOD + "\n\ndef fee(cents):\n    if cents < 0:\n" + "\n".join(lines) + "\n    return cents\n"
    tests = SUITE + "\n    def test_fee(self):\n        assert till.fee(0) == 0\n"
    done = sound.run({"write": {SOURCE: source, TESTS: tests}})
    assert done.json["untested_lines"] == {SOURCE: list(range(11, 23))}
    assert Page(sound).rows("untested") == [(str(number), line) for number, line in enumerate(lines, 11)]


def test_text_stays_text_wherever_it_comes_from(buggy):
    files = {SOURCE: f"{GOOD}# {MARKUP} \u202e\n", '"><img src=y>.txt': "x\n"}
    remark = REMARK | dict.fromkeys(["what", "why", "fix", "replacement"], MARKUP)
    work = {"write": files, "say": MARKUP, "sh": r"printf '\377\n' > latin.txt"}
    plan = [{"say": TWO_STEPS | {"outcome": MARKUP, "boundaries": []}}]
    buggy.run(work, task=f"fix {MARKUP}", plan=plan, review=[{"findings": [remark]}])
    page = Page(buggy)
    assert "img" not in {tag for tag, _ in page.elements}
    assert page.text.count(MARKUP) > 8
    assert '"><img src=y>.txt' in page.text
    assert "\u202e" not in page.text


def test_no_secret_is_on_the_page(buggy):
    buggy.env["SHOP_API_KEY"] = secret = "Zq81-" + "k3Jd9" * 4
    long_line = f"# {'x' * 1990}{secret}\n"
    files = {SOURCE: f"{GOOD}{long_line}", "notes.txt": PRIVATE_KEY + "\nlast\n", "deploy/secrets.yml": "a: hunter22\n"}
    buggy.run({"write": files, "say": f"I used {secret}."}, task=f"fix {'x' * 65} {secret}")
    page = Page(buggy)
    assert not re.search("Zq81|MIIEow|Qx7Qx7|hunter22", page.source)
    assert ("5", "last") in page.rows("added")


def test_neither_a_finding_nor_the_lines_around_a_change_show_a_secret(sound):
    sound.commit({"secrets.yml": "a: hunter22\n", "notes.txt": PRIVATE_KEY + "\n"})
    files = {"secrets.yml": "a: hunter22\nb: 2\n", "notes.txt": PRIVATE_KEY + "\nlast\n"}
    remarks = [
        REMARK | {"path": "secrets.yml", "quote": "b: 2"},
        REMARK | {"path": "notes.txt", "line": 5, "quote": "last"},
    ]
    sound.run({"write": files}, review=[{"findings": remarks}])
    page = Page(sound)
    assert page.has_in_order("secrets.yml:2", "perhaps of a key")
    assert not re.search("MIIEow|Qx7Qx7|hunter22", page.source)


def test_the_top_says_that_a_run_is_an_amendment_or_was_undone(buggy):
    first = buggy.run(FIX, NOTE).json["run"]
    buggy.dietrich("amend", "explain it")
    buggy.dietrich("undo")
    assert Page(buggy).has_in_order(
        "undone: ", "UNDONE", f"undone by {buggy.head[:10]}", f"Amends {first}", "explain it"
    )


def test_a_red_run_shows_its_failure_and_its_change(buggy):
    assert buggy.run(BOTCH).code == RED
    assert Page(buggy).has_in_order("RED", "Nothing was committed", "test_quantity", "354 != 850", "price + quantity")


def test_a_long_diff_is_folded_and_one_beyond_the_limit_is_named(buggy):
    buggy.run({"write": FIX["write"], "sh": r"seq 5000 > a.txt; seq 16000 > b.txt; printf '\0' > c.bin"})
    page = Page(buggy)
    assert len(page.rows("added")) == 5001
    files = [attributes for _, attributes in page.elements if attributes.get("class") == "file"]
    assert ["open" in attributes for attributes in files] == [False, True, True, True]
    assert page.has_in_order("b.txt", "+16000", "not shown", "c.bin", "binary")


def test_a_run_has_a_page_while_it_works_and_after_a_kill(buggy):
    process = buggy.start(*buggy.run_words(FIX | {"sh": buggy.hold}))
    buggy.await_hold()
    assert Page(buggy).has_in_order("RUNNING", "no change yet", "Round 1", "not judged", "delegate, you review")
    process.kill()
    process.communicate()
    assert Page(buggy).has_in_order("INTERRUPTED", "dietrich resume", "price * quantity")
    buggy.release()


def test_the_page_says_what_gc_has_freed(buggy):
    buggy.run(BOTCH)
    buggy.dietrich("discard")
    buggy.dietrich("gc", "--days=0")
    buggy.git("gc", "-q", "--prune=now")
    assert Page(buggy).has_in_order("DISCARDED", "The change is gone", "not kept for 1 round")


@pytest.mark.parametrize("target", ["tests", "README.md/run.html"])
def test_a_file_that_cannot_be_written_is_a_wrong_call(buggy, target):
    buggy.run(FIX, review=[APPROVE])
    done = buggy.dietrich("show", "--html", target, "--json")
    assert done.code == WRONG_CALL
    assert target in done.json["error"]["cause"]
