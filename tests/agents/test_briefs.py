"""What a brief says about the repository and about failures."""

import pytest

from dietrich.agents.prompts import render
from dietrich.brief.leads import Leads
from dietrich.git import Files, Repo
from dietrich.model import failures
from dietrich.model.settings import Settings
from dietrich.suites.survey import Survey
from dietrich_adapters.ecosystems.reports.results import Outcome
from kit.till import APPROVE, BOTCH, FIX, GOOD, PLAN, SOURCE, TASK, TESTS

FILES = {
    "src/shop/price.py": "def net_price(item):\n    width = 1\n    raise ValueError(f'price must be positive: {item}')\n",
    "src/shop/cart.py": "from shop.price import net_price\n\n\ndef is_empty(cart):\n    return not net_price(cart)\n",
    "hex.go": "package shop\n\nfunc (c Code) xtob() int {\n\treturn 0\n}\n",
    "tests/test_price.py": "",
    "tests/test_cart.py": "",
    "README.md": "A class table.\n",
}


@pytest.fixture
def leads(repository):
    def find(task, files=FILES):
        repo = Repo.open(repository(files).path)
        return Leads(Survey(Files(repo, repo.tree_of(repo.head()))), task)

    return find


class TestSurvey:
    @pytest.mark.fast
    def test_a_name_comes_with_its_definition_its_uses_and_its_tests(self, leads):
        found = leads("rename net_price")
        assert found.terms == [("net_price", ["src/shop/price.py:1"], ["src/shop/cart.py:1,5"])]
        assert found.tests == ["tests/test_price.py"]

    @pytest.mark.fast
    def test_a_traceback_from_another_machine_is_found_here(self, leads):
        found = leads(
            '  File "/home/ann/app.py", line 7, in main\n'
            '  File "/home/ann/site-packages/shop/price.py", line 3, in old_name\n'
            "ValueError: price must be positive: -4"
        )
        assert found.frames == ["src/shop/price.py:3 in `net_price`"]
        assert found.terms == [("price must be positive", [], ["src/shop/price.py:3"])]

    @pytest.mark.parametrize(
        ("task", "files"),
        [
            ("xtob is slow", ["hex.go"]),
            ("it says that the basket is empty", ["src/shop/cart.py"]),
            ("make the failing tests pass", []),
            ("the table has the wrong width", []),
            ('"a\0b" in ../../x.py:99999999999999999999 and `(*`', []),
        ],
    )
    def test_ordinary_words_point_only_to_definitions_in_the_source(self, leads, task, files):
        assert leads(task).files == files

    def test_a_common_name_gets_no_list_of_lines(self, leads):
        found = leads("rename net_price", FILES | {"report.py": "net_price(1)\n" * 50})
        assert found.terms[0].occurs == ["report.py", "src/shop/cart.py"]

    def test_in_a_large_repository_only_the_likely_files_are_read(self, leads, monkeypatch):
        monkeypatch.setattr(Survey, "is_searchable", False)
        assert leads("net_price in price.py").terms == [("net_price", ["src/shop/price.py:1"], [])]

    @pytest.mark.fast
    def test_it_follows_the_contract_and_says_nothing_twice(self, buggy):
        buggy.run(FIX, plan=[{"say": PLAN | {"subject": "Count each piece"}}])
        brief = buggy.briefs()[0]
        assert "Layout" in buggy.briefs("plan")[0]
        assert f"`total` is defined at {SOURCE}:1 and occurs in {TESTS}:11" in brief
        assert "Layout" not in brief
        assert "Recent commit subjects" not in brief
        assert brief.count("make test") == 1

    def test_a_task_that_is_its_own_outcome_stands_once(self, buggy):
        buggy.run(FIX, review=[APPROVE])
        assert buggy.briefs()[0].count(TASK) == 1
        assert buggy.briefs("review")[0].count(TASK) == 1


class TestLimits:
    def told(self, shares_loopback=False, **settings):
        facts = {"access": "sandboxed", "has_proxied_network": True, "single_tests": [], "scratch": "scratch"}
        return render(
            "running", settings=Settings().model_copy(update=settings), shares_loopback=shares_loopback, **facts
        )

    @pytest.mark.parametrize("sandbox", [None, True, False])
    def test_only_without_a_sandbox_are_the_checks_unconfined(self, sandbox):
        told = self.told(sandbox=sandbox, agent_network=True)
        assert ("with a fresh HOME" in told) == (sandbox is not False)
        assert ("have none of these limits" in told) == (sandbox is False)

    def test_on_macos_servers_on_loopback_are_not_called_out_of_reach(self):
        assert "outside the sandbox are out of reach" in self.told()
        assert "outside the sandbox are out of reach" not in self.told(shares_loopback=True)
        assert "such as a database, can be reached" in self.told(shares_loopback=True)


class TestEvidence:
    def test_an_assertion_stands_once_with_its_line(self, buggy):
        buggy.run(BOTCH, FIX)
        first, second = buggy.briefs()
        assert "350 != 850" in first
        assert "350 != 850" not in second
        assert second.count("354 != 850") == 1
        assert "self.assertEqual(till.total(" in second
        assert "Ran 2 tests" not in second

    @pytest.mark.parametrize("command", ["python -m unittest", "python -m pytest -v"])
    def test_one_cause_is_shown_once_with_the_frame_that_raised_it(self, sound, command):
        broken = GOOD.replace("    return", "    rate()\n    return") + "\n\ndef rate():\n    return {}['vat']\n"
        sound.run({"write": {SOURCE: broken}}, {"write": {SOURCE: f"{GOOD}\n"}}, flags=["--test", command])
        evidence = sound.briefs()[1].partition("## The evidence")[2]
        assert evidence.count("KeyError: 'vat'") == 1
        assert evidence.count("return {}['vat']") == 1
        assert len(evidence) < 900

    def test_an_import_error_is_called_so(self, sound):
        sound.run({"write": {SOURCE: f"import nowhere\n{GOOD}"}}, FIX)
        assert "### Tests cannot be built or loaded" in sound.briefs()[1]

    def test_a_declared_test_change_is_not_forbidden(self, sound):
        euro = {"write": {SOURCE: GOOD.replace("EUR", "€")}}
        sound.run(euro, euro, plan=[{"say": PLAN | {"test_changes": ["test_label"]}}])
        assert "or the test if it is among the contract's test changes" in sound.briefs()[1]

    @pytest.mark.parametrize(
        ("own", "foreign"),
        [
            ('  File "a.py", line 3, in f\n    g()', '  File "/usr/lib/doctest.py", line 9, in run\n    exec(x)'),
            ("shop.Total(...)\n\tshop.go:22", "testing.tRunner(0x1)\n\t/go/src/testing/testing.go:2036 +0xea"),
            ("    at f (index.js:1:2)", "    at run (node_modules/tape/test.js:1:2)\n    at g (node:internal/a:4:2)"),
            ("/usr/include/a.h:3:1: error: expected ';'", "ok 1 adds\ntest_a.py::test_b PASSED  [ 6%]"),
        ],
    )
    def test_foreign_frames_and_passed_tests_are_left_out(self, own, foreign):
        assert failures.of_output(f"{foreign}\n{own}\n{foreign}") == own

    def test_an_assertion_in_a_loop_is_shown_three_times(self):
        message = "\n".join(f"a_test.go:7: got {number}" for number in range(90))
        shown = failures.of_tests([Outcome("a", "failed", message=f"{message}\na_test.g")])
        assert shown == "a_test.go:7: got 0\na_test.go:7: got 1\na_test.go:7: got 2"

    @pytest.mark.parametrize("end", ["⎯⎯⎯[1/2]⎯", "(fail) adds"])
    def test_the_error_stands_before_its_own_frames_from_the_output(self, end):
        output = "FAIL adds\nTypeError: no\n \u276f run node_modules/vite/a.js:1:2\n \u276f sum.js:3:4"
        shown = failures.of_tests([Outcome("adds", "failed", message="TypeError: no")], f"{output}\n{end}\n b.js:5:6")
        assert shown == "TypeError: no\n \u276f sum.js:3:4"

    def test_a_long_line_does_not_displace_the_error(self):
        assert "TypeError" in failures.of_output("\n".join(["x" * 9000, "TypeError", "y" * 9000]))

    def test_the_output_is_shown_if_no_message_says_where(self):
        assert "expected 4" in failures.of_tests([Outcome("adds", "failed")], "not ok 1 adds\n# expected 4")
