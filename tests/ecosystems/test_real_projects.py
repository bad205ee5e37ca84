"""Upgrades, shared services, slow suites and the cache."""

import json
import os
import re
import socket
import subprocess
import sys
import tarfile
import zipfile

import pytest

from dietrich_adapters.hashing import signature
from kit.isolation import ROOT
from kit.project import GREEN, INCONCLUSIVE, RED, is_gone, until
from kit.till import FILES, FIX, GOOD, SOURCE, SUITE, TESTS, WRONG


@pytest.fixture
def wheels(tmp_path, env):
    """vat 1 and 3 have the rate that the tests expect, vat 2 has another."""
    (folder := tmp_path / "wheels").mkdir()
    for version, rate in ((1, 19), (2, 7), (3, 19)):
        with zipfile.ZipFile(folder / f"vat-{version}-py3-none-any.whl", "w") as wheel:
            files = {
                "vat.py": f"RATE, VERSION = {rate}, {version}\n",
                f"vat-{version}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: vat\nVersion: {version}\n",
                f"vat-{version}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            }
            for name, content in (
                files | {f"vat-{version}.dist-info/RECORD": "".join(f"{n},,\n" for n in files)}
            ).items():
                wheel.writestr(name, content)
    env |= {
        "PIP_FIND_LINKS": str(folder),
        "PIP_NO_INDEX": "1",
        "UV_FIND_LINKS": str(folder),
        "UV_NO_INDEX": "1",
        "UV_OFFLINE": "1",
    }


PYPROJECT = '[project]\nname = "till"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = [{}]\n'
USES_VAT = FILES | {
    SOURCE: GOOD,
    TESTS: f"import vat\n{SUITE}\n    def test_rate(self):\n        assert vat.RATE == 19\n",
}


@pytest.mark.parametrize("tool", ["pip", "uv"])
@pytest.mark.slow
def test_a_python_upgrade_is_tested_with_the_new_version(repository, wheels, tool):
    def pin(requirement):
        manifest = (
            {"requirements.txt": requirement}
            if tool == "pip"
            else {"pyproject.toml": PYPROJECT.format(f'"{requirement}"' * bool(requirement))}
        )
        project.write(manifest)
        if tool == "uv":
            project.call("uv", "lock", "-q")

    project = repository(USES_VAT)
    pin("vat==1")
    project.must(*([sys.executable, "-m", "venv", ".venv"] if tool == "pip" else ["uv", "sync", "-q"]))
    if tool == "pip":
        project.must(".venv/bin/pip", "install", "-q", "vat==1")
    project.commit({})
    before = signature(project.path / ".venv")
    outcomes = []
    for requirement in ("vat==2", "vat==9", "", "vat==3"):
        pin(requirement)
        outcomes.append(project.check({}).code)
    assert outcomes == [RED, INCONCLUSIVE, RED, GREEN]
    project.commit({})
    assert project.check({SOURCE: f"import vat\nassert vat.VERSION == 3\n{GOOD}"}).code == GREEN
    assert signature(project.path / ".venv") == before


@pytest.mark.parametrize("tool", ["npm", "pnpm"])
@pytest.mark.slow
def test_a_node_upgrade_is_tested_with_the_new_version(repository, needs, tmp_path, tool):
    needs(tool)
    for version, rate in ((1, 19), (2, 7), (3, 19)):
        (package := tmp_path / str(version)).mkdir()
        (package / "package.json").write_text(json.dumps({"name": "vat", "version": f"{version}.0.0"}))
        (package / "index.js").write_text(f"module.exports = {rate};\n")
        with tarfile.open(tmp_path / f"vat-{version}.tgz", "w:gz") as archive:
            archive.add(package, "package")

    def pin(version):
        manifest = {"scripts": {"test": "node --test"}, "dependencies": {"vat": f"file:{tmp_path}/vat-{version}.tgz"}}
        return {"package.json": json.dumps(manifest)}

    test = "require('node:test')('rate', () => require('assert').equal(require('vat'), 19));\n"
    project = repository(pin(1) | {"vat.test.js": test, ".gitignore": "node_modules\n"})
    project.must(tool, "install", "--offline")
    project.commit({})
    before = signature(project.path / "node_modules")
    assert project.check(pin(2)).rules >= {"tests-fail"}
    assert project.check(pin(9)).code == INCONCLUSIVE
    assert signature(project.path / "node_modules") == before
    project.write(pin(3))
    project.must(tool, "install", "--offline", "--package-lock-only" if tool == "npm" else "--lockfile-only")
    before = signature(project.path / "node_modules")  # npm has touched it.
    assert project.check({}).code == GREEN
    assert signature(project.path / "node_modules") == before


def test_gc_does_not_forget_that_the_installed_packages_are_out_of_date(repository, wheels):
    project = repository(USES_VAT | {"requirements.txt": "vat==1"})
    project.must(sys.executable, "-m", "venv", "--without-pip", ".venv")
    project.must(sys.executable, "-m", "pip", "--python", ".venv/bin/python", "install", "-q", "vat==1")
    assert project.check({}).code == GREEN
    project.commit({"requirements.txt": "vat==2"})
    project.must("dietrich", "gc", "--days", "0")
    assert project.check({}).finding("known-failure")["tests"] == ["tests.test_till.Till.test_rate"]


def test_dependencies_that_cannot_be_installed_give_no_green(sound):
    assert sound.check({"composer.lock": '{"packages": [{"name": "till/vat"}]}'}).rules == {"upgrade"}


def test_a_dependency_that_cannot_be_fetched_is_no_red(repository, needs):
    needs("cargo")
    manifest = '[package]\nname = "sum"\nversion = "0.1.0"\nedition = "2021"\n'
    project = repository({"Cargo.toml": manifest, "src/lib.rs": "#[test]\nfn runs() {}\n"})
    project.env["CARGO_NET_OFFLINE"] = "true"
    assert project.check({"Cargo.toml": f'{manifest}[dependencies]\nitoa = "1"\n'}).rules == {"upgrade"}


@pytest.fixture
def postgres(needs, env, unprivileged):
    tools = {name: needs(name) for name in ("initdb", "postgres", "psql", "createdb", "dropdb", "pg_isready")}
    folder, prefix = unprivileged
    with socket.create_server(("127.0.0.1", 0)) as free:
        env |= {"PGHOST": "127.0.0.1", "PGPORT": str(free.getsockname()[1]), "PGUSER": "till"}
    options = {"env": env, "cwd": folder}
    subprocess.run(
        [*prefix, os.path.realpath(tools["initdb"]), "-N", "-U", "till", "-A", "trust", "data"], check=True, **options
    )
    with subprocess.Popen(
        [*prefix, os.path.realpath(tools["postgres"]), "-F", "-D", "data", "-k", ""], **options
    ) as server:
        until(lambda: subprocess.call([tools["pg_isready"], "-q"], env=env) == 0)
        yield
        server.terminate()


@pytest.mark.slow
def test_the_manuals_example_gives_each_suite_a_database_of_its_own(sound, postgres):
    (example,) = re.findall(r"(?s)```toml\n([^`]*createdb[^`]*)```", (ROOT / "docs/suites.md").read_text())
    # Each suite makes the same table, and then waits until another is under way.
    meet = f"touch {sound.root}/at.$PGDATABASE; until [ $(ls {sound.root}/at.* | wc -l) -gt 1 ]; do sleep .1; done"
    test = f"import os\ndef test_table():\n    assert os.system('psql -c \"create table sales ()\" && {{ {meet}; }}') == 0\n"
    sound.commit({".dietrich.toml": "test-timeout = 60\n" + example, "tests/test_db.py": test})
    sound.commit({"README.md": "x"})
    checks = [sound.start("check", revision, "--no-cache") for revision in ("HEAD", "HEAD..HEAD~")]
    assert [check.wait(120) for check in checks] == [GREEN, GREEN]
    assert len(list(sound.root.glob("at.*"))) == 4
    assert sound.must("psql", "-Atd", "postgres", "-c", "select count(*) from pg_database") == "3"


def test_one_suite_runs_at_a_time(sound):
    alone = f"mkdir '{sound.root}/busy' && sleep .5 && rmdir '{sound.root}/busy'"
    checks = [sound.start("check", "--test", f"{alone} # {number}") for number in range(3)]
    assert [check.wait(60) for check in checks] == [GREEN] * 3


@pytest.mark.fast
def test_a_service_lives_through_the_suite_and_after_test_runs_whatever_happens(sound):
    pid = sound.root / "pid"
    log = sound.root / "log"
    settings = (
        f"before-test = 'sleep 99 & echo $! > {pid}'\nafter-test = 'kill -0 $(cat {pid}) && echo alive >> {log}'\n"
    )
    sound.commit({".dietrich.toml": settings})
    assert sound.check({}, "--test", "sleep 99", "--test-timeout", "1").code == INCONCLUSIVE
    assert log.read_text() == "alive\n"
    assert is_gone(int(pid.read_text()))


@pytest.fixture
def counted(sound):
    """`runs()` says how often the suite has run."""
    counter = sound.root / "count"
    counter.touch()
    sound.commit({"Makefile": f"test:\n\tprintf x >> '{counter}'; python -m unittest\n"})
    sound.runs = lambda: len(counter.read_text())
    return sound


def test_the_suite_is_skipped_only_where_the_user_said(counted):
    counted.commit({".dietrich.toml": "skip-tests-for = ['docs/**']\n[checks]\nlinks = 'test -s docs/a.md'\n"})
    done = counted.check({"docs/a.md": "x"})
    assert done.code == GREEN
    assert counted.runs() == 0
    assert "skip-tests-for" in done.json["not_checked"][0]
    assert counted.check({"docs/a.md": ""}).code != GREEN
    assert counted.check({"docs/a.md": "x", SOURCE: WRONG}).code == RED


@pytest.mark.fast
def test_a_landed_tree_is_the_next_baseline(counted):
    for number in range(2):
        assert counted.run({"write": {SOURCE: f"{GOOD}# {number}\n"}}).code == GREEN
    assert counted.runs() == 3
    assert counted.check({}, "--sandbox").code == GREEN
    assert counted.runs() == 3
    assert counted.check({}).code == GREEN  # A test may fare otherwise with the user's own home folder.
    assert counted.runs() == 4


def test_what_could_change_a_result_empties_the_cache(counted):
    counted.must(sys.executable, "-m", "venv", "--without-pip", ".venv")
    counted.commit({".dietrich.toml": "carry = '.env'\n", ".env": "A=1"})
    site = next(counted.path.glob(".venv/lib/*/site-packages"))
    changes = [{}, {}, {".env": "A=22"}, {site / "new.py": ""}]
    assert [(counted.check(change).code, counted.runs()) for change in changes] == [(GREEN, n) for n in (1, 1, 2, 3)]
    assert counted.check({}, "--no-cache").code == GREEN
    assert counted.runs() == 4
    counted.env["TZ"] = "Asia/Tokyo"
    assert counted.check({}).code == GREEN
    assert counted.runs() == 5


def test_a_failure_whose_cause_has_passed_is_not_remembered(sound):
    service = sound.root / "service"
    assert (
        sound.check({SOURCE: GOOD.replace("    return f", f"    open({str(service)!r}).close()\n    return f")}).code
        == RED
    )
    service.touch()
    assert sound.check({}).code == GREEN


def test_a_cache_hit_and_status_import_no_check_and_no_large_library(buggy):
    buggy.env["PYTHONPROFILEIMPORTTIME"] = "1"
    assert buggy.check(FIX["write"]).code == GREEN
    for words in (["check"], ["check", "--json"], ["status"]):
        imported = set(re.findall(r"(?m)\| +(\S+)$", buggy.dietrich(*words).err))
        assert "dietrich.ledger" in imported
        assert not imported & {"tree_sitter_python", "rich", "jinja2", "psutil", "unidiff", "httpx"}
        assert not imported & {"dietrich.judge.checks", "dietrich.judge.review", "dietrich.run", "dietrich.suites"}
