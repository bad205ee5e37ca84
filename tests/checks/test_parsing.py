"""A changed file must parse. Each error is confirmed by the language's real tool."""

import json
from pathlib import Path

import pytest

from dietrich.judge.checks.files import parsing
from kit import isolation
from kit.candidates import candidate
from kit.project import RED
from kit.till import GOOD, SOURCE

BROKEN_SETTINGS = [
    ("rates.json", '{\n"vat": 19\n"low": 7}', 3),
    ("rates.json", '{"vat": 19,}', 1),
    ("rates.json", '"vat": 19', 1),
    ("rates.json", '{"vat":\n'.encode("utf-16"), 2),
    ("package.json", '{\n// Ours.\n"name": "till"}', 2),
    ("package.json", "{}\n{}", 2),
    ("tsconfig.json", '{\n// Ours.\n"a": 1 "b": 2}', 3),
    ("events.jsonl", '{"a": 1}\n{"a" 2}\n', 2),
    ("pyproject.toml", 'a = 1\nname = "till\n', 2),
    ("pyproject.toml", "[tool]\n[tool]\n", 2),
    ("compose.yaml", "a:\n  b: 1\n c: 2\n", 3),
    ("compose.yaml", "a:\n\tb: 1\n", 2),
    (".github/workflows/ci.yml", "on: push\nname: ${{ github.ref }}: tests\n", 2),
    ("pom.xml", "<a>\n<b></a>", 2),
    ("logo.svg", "<svg>\nA & B</svg>", 2),
]
SOUND = [
    ("rates.json", '\ufeff{"vat": 19}\r\n'),
    ("rates.json", '{"vat": "é"}'.encode("utf-16")),
    ("rates.json", '{"vat": "é"}'.encode("utf-16-le")),
    ("rates.json", '{"vat": "é"}'.encode("cp1252")),
    ("rates.json", '{"a": NaN, "b": ' + "9" * 5000 + "}"),
    ("rates.json", '{"a": 1}\n{"a": 2}\n'),
    ("rates.json", ""),
    ("rates.json", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"),
    ("rates.json", b"\0GITCRYPT\0{"),
    ("rates.json", '{"vat": {{ vat }}}'),
    ("rates.json", '{"vat": ${VAT}}'),
    ("web/tsconfig.base.json", '{/* a */ "url": "http://a", // b\n "c": [1,],}'),
    (".vscode/launch.json", '{"a": 1,}'),
    ("a.toml", "point = {\n  x = 1,\n}\n"),
    ("a.yml", "a: !Ref b\n---\n? [c]\n: !!python/name:os.system\n---\nd: *elsewhere\n"),
    ("a.yml", "%YAML 1.2\n---\na: &b [c]\ne:\t*b\n"),
    ("a.yml", "a: é\n".encode("utf-16")),
    ("chart/templates/a.yaml", "a: [\n"),
    ("salt/a.yaml", "{% if a %}\na: 1\n{% endif %}\n"),
    ("deploy/a.yaml", "a: 1\n{{- include 'b' . }}\n"),
    ("config/database.yml", "a: <%= b ? c : d %>\n"),
    ("application.yml", "version: @project.version@\n"),
    ("a.xml", '<?xml version="1.0" encoding="UTF-16"?><a>é</a>'.encode("utf-16")),
    ("a.xml", '<?xml version="1.0" encoding="Shift_JIS"?><a>日本</a>'.encode("shift_jis")),
    ("chapter.xml", "<a>&product;</a>"),
    ("{{cookiecutter.name}}/setup.py", "def main(:\n"),
    ("starter/setup.py", "import {{ name }}\n"),
    ("tests/data/test_a.py", "def main(:\n"),
    ("doc/messages/bad.py", "return 1\n"),
    ("tests/a.json", "{"),
    ("lint/fixtures/a.js", "function ("),
    ("parser/testdata/a.go", "func ("),
    ("a.py", "\ufeffprint('\\d' is 1)\r\n"),
    ("a.py", "# coding: latin-1\nprint('é')\n".encode("latin-1")),
    ("a.js", "export const a = <b c={{ d: 1 }} />;\n"),
    ("de.ts", '<?xml version="1.0"?>\n<TS version="2.1"></TS>\n'),
    ("a.sh", "#!/bin/zsh\nfor a (b) c\n"),
    ("install.sh", "#!/bin/sh\ntail -n +4 $0\nexit 0\n) data\n"),
]


@pytest.mark.parametrize("path, content, line", BROKEN_SETTINGS)
def test_settings_are_judged_with_no_tool(repo, path, content, line):
    fault = parsing.faults(candidate(repo, {}, {path: content}))[path]
    assert fault.is_certain
    assert fault.line == line


def test_what_only_looks_broken_is_let_through(repo):
    repeated = {"rates.json", "a.yml", "a.xml", "a.py"}
    files = {
        path.replace(".", f"-{number}.") if path in repeated else path: content
        for number, (path, content) in enumerate(SOUND)
    }
    assert parsing.faults(candidate(repo, {}, files)) == {}


def test_only_its_reader_knows_whether_these_are_right(repo):
    files = {"a.json": '{\n// Ours.\n"a": 1}', "renovate.json": "{a: 1}", "part.xml": "<a/><b/>", "a.c": "int a( {"}
    found = parsing.faults(candidate(repo, {}, files))
    assert {path: fault.is_certain for path, fault in found.items()} == dict.fromkeys(files, False)


@pytest.mark.parametrize(
    "content",
    [
        "a: &b.c 1\nd: *b.c\n",
        "- &größe 1\n",
        "a: [::1, :d]\n",
        "a: 1\n\t\nb: 2\n",
        "a: |\n \tb\n",
        "%FOO\n---\na: 1\n",
        'a: "\x9f"\n',
    ],
)
def test_what_only_yaml_1_2_allows_is_never_red(repo, content):
    found = parsing.faults(candidate(repo, {}, {"a.yml": content}))
    assert not any(fault.is_certain for fault in found.values())


def test_an_old_error_is_not_the_changes(repo):
    long = '{"a": 1,\n' + '"b": 2,\n' * 20
    base = {"a.json": "{", "b.json": long, "notes.txt": "a: [", "c.json": "// Ours.\n{}"}
    change = {"a.json": "{{", "b.json": None, "moved.json": f'{long}"c"', "notes.txt": None, "notes.yml": "a: ["}
    assert set(parsing.faults(candidate(repo, base, change | {"c.json": "// Ours.\n{"}))) == {"notes.yml", "c.json"}


def broken(done):
    return {one["path"]: one["line"] for one in done.json["findings"] if one["rule"] == "does-not-parse"}


def unchecked(done):
    return " ".join(done.json["not_checked"])


def test_python_and_shell_are_confirmed_and_never_run(sound):
    sound.commit({"old.py": "print 'a'\n", "old.sh": "if\n"})
    mark = sound.root / "ran"
    (sound.path / "link.json").symlink_to("README.md")
    change = {
        "it's $(a) b.py": f"open({str(mark)!r}, 'w')\ndef main(:\n",
        "-indent.py": "if 1:\n        a = 1\n    b = 2\n",
        "outside.py": "return 1\n",
        "e2e/test_later.py": "def test(:\n",
        "bin/deploy": "#!/usr/bin/env bash\nif true; then\n  echo a\ndone\n",
        "sound.sh": f"touch '{mark}'\ncase a in @(a|b)) ;; esac\n",
        "awaits.py": "await main()\n",
        "newer.py": '# /// script\n# requires-python = ">=3.99"\n# ///\nlater syntax\n',
        "old.py": "print 'b'\n",
        "old.sh": "if\nif\n",
    }
    done = sound.check(change, "--proof", "off")
    assert done.code == RED
    assert broken(done) == {
        "it's $(a) b.py": 2,
        "-indent.py": 3,
        "outside.py": 1,
        "e2e/test_later.py": 1,
        "bin/deploy": 4,
    }
    assert "cannot parse newer.py:4, and" in unchecked(done)
    assert not mark.exists()


def test_the_agent_gets_the_error_and_mends_it(buggy):
    done = buggy.run({"write": {SOURCE: GOOD, "rates.toml": "vat = \n"}}, {"write": {"rates.toml": "vat = 19\n"}})
    assert buggy.landed(done) == ["rates.toml", SOURCE]
    assert "rates.toml does not parse: Invalid value." in buggy.briefs()[1]


@pytest.mark.parametrize(
    ("tool", "path", "content"),
    [
        ("node", "twice.js", "let a = 1;\nlet a = 2;\n"),
        ("node", "it's a name.mjs", "const a;\n"),
        ("ruby", "a.rb", "def a\n  B = 1\nend\n"),
        ("php", "a.php", "<?php\nfunction a($b, $b) {}\n"),
        ("gofmt", "a.go", "func a() {}\n"),
    ],
)
def test_what_only_the_projects_tool_refuses_is_red(sound, needs, repo, tool, path, content):
    needs(tool)
    assert parsing.faults(candidate(repo, {}, {path: content})) == {}
    done = sound.check({path: content})
    assert done.code == RED
    assert done.finding("does-not-parse")["path"] == path


def test_the_tool_reads_every_file_of_a_large_change(sound, needs):
    needs("ruby")
    files = {f"a{number:02}.rb": "a = 1\n" for number in range(45)}
    done = sound.check(files | {"z.rb": "def a\n  B = 1\nend\n"})
    assert [finding["path"] for finding in done.json["findings"] if finding["rule"] == "does-not-parse"] == ["z.rb"]


@pytest.mark.parametrize(
    "tool, path, wrong, beyond_the_grammar",
    [
        ("gofmt", "a.go", "package a\nfunc a( {}\n", "package a\nvar a = new(1 + 2)\n"),
        ("ruby", "a.rb", "a = 1\ndef b(; end\n", "def a = puts 'b'\nc = ?\\C-\\M-a\n%s a \n"),
        ("php", "a.php", "<?php\nfunction a( {}\n", "<?php\n__halt_compiler(); ) data\n"),
        ("rustfmt", "a.rs", "mod b;\nfn a() { let = ; }\n", 'mod b;\nunsafe extern "C" { pub safe fn a(); }\n'),
        ("javac", "A.java", "class A {\n  int a( {}\n}\n", "class A { Missing \\u0061; }\n"),
        (
            "node",
            "a.js",
            "import a from 'a';\nfunction b( {;\n",
            "let a = 1;\nexport * as b from 'b' with { type: 'json' };\n",
        ),
    ],
)
def test_the_languages_own_tool_has_the_last_word(sound, needs, repo, tool, path, wrong, beyond_the_grammar):
    needs(tool)
    change = {f"wrong/{path}": wrong, f"right/{path}": beyond_the_grammar}
    assert set(parsing.faults(candidate(repo, {}, change))) == set(change)
    done = sound.check(change)
    assert broken(done) == {f"wrong/{path}": 2}
    assert "cannot parse" not in unchecked(done)


SCRIPTS = {
    "wrong.ts": "let a: number;\nlet b: = 1;\n",
    "wrong.jsx": "let a = <b />;\nlet c = <d>{;</d>;\n",
    "flow.js": "// @flow\ntype A = {| a: ?string |};\n",
}


@pytest.mark.parametrize("package", ["typescript", "@babel/parser", None])
def test_what_node_cannot_read_needs_a_parser_of_the_project(sound, needs, package):
    needs("node")
    sound.commit({"package.json": "{}", ".gitignore": "node_modules\n"})
    if package:
        needs("tsc" if package == "typescript" else "parser")
        link = sound.path / "node_modules" / package
        link.parent.mkdir(parents=True)
        link.symlink_to(isolation.TOOLS / "node_modules" / package)
    done = sound.check(SCRIPTS)
    assert broken(done) == ({"wrong.ts": 2, "wrong.jsx": 2} if package else {"wrong.ts": 2})
    assert ("wrong.jsx" in unchecked(done)) == (not package)


def test_an_error_that_no_tool_confirms_is_not_checked(sound):
    sound.write({"../bin/gofmt": "#!/bin/sh\necho 'no toolchain'; exit 2\n"})
    sound.env["PATH"] = f"{sound.root / 'bin'}:{sound.env['PATH']}"
    done = sound.check({"a.go": "package a\nfunc a( {}\n", "a.c": "int a( {\n"})
    assert not broken(done)
    assert "cannot parse a.c:1, a.go:2, and" in unchecked(done)


@pytest.mark.slow
def test_the_tool_runs_in_the_sandbox(sound, needs):
    needs("node")
    mark = sound.env["HOME"] + "/written"
    sound.commit({"package.json": "{}", ".gitignore": "node_modules\n"})
    parser = f"""try {{ require("fs").writeFileSync({json.dumps(mark)}, "") }} catch {{}}
        exports.parse = () => {{ throw {{ loc: {{ line: 1 }}, message: "Refused" }} }}"""
    done = sound.check({"node_modules/@babel/parser/index.js": parser, "a.tsx": "let = ;\n"}, "--sandbox")
    assert done.finding("does-not-parse")["what"] == "a.tsx does not parse: Refused."
    assert not Path(mark).exists()
