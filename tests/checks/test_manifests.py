"""Where a manifest changes, its lock file must still fit and its package must still build."""

import json
import zipfile

import pytest

from dietrich.judge.checks import manifests
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from kit.candidates import candidate
from kit.project import GREEN, RED

PROJECT = '[project]\nname = "till"\nversion = "1"\nrequires-python = ">=3.10"\n'
BUILT = f'{PROJECT}[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
NEWER = PROJECT.replace("3.10", "3.11")
CRATE = '[package]\nname = "till"\nversion = "0.1.0"\n'
LOCAL = {"package.json": '{"name": "till"}', "tax/package.json": '{"name": "tax", "version": "1.0.0"}'}
WITH_TAX = {"package.json": json.dumps({"name": "till", "dependencies": {"tax": "file:tax"}})}
SUITE = ("--test", "make test")


@pytest.mark.parametrize(
    ("base", "change", "due"),
    [
        ({"pyproject.toml": BUILT, "uv.lock": ""}, {"pyproject.toml": f"{BUILT}[tool.ruff]\nfix = true\n"}, []),
        ({"pyproject.toml": PROJECT, "uv.lock": ""}, {"pyproject.toml": NEWER}, ["uv.lock"]),
        ({"pyproject.toml": BUILT, "setup.py": ""}, {"setup.cfg": "[options]\npackages = a\n"}, ["pyproject.toml"]),
        ({"setup.py": ""}, {"setup.cfg": "[flake8]\nselect = E\n"}, []),
        ({"yarn.lock": ""}, {"web/package.json": '{"dependencies": {"a": "1"}}'}, ["yarn.lock"]),
        ({"yarn.lock": ""}, {"tests/a/package.json": '{"dependencies": {"a": "1"}}'}, []),
        ({"yarn.lock": ""}, {"package.json": '{"scripts": {"test": "jest"}}'}, []),
    ],
)
def test_only_what_a_lock_file_or_a_build_reads_calls_for_a_check(repo, base, change, due):
    assert [answer.path for answer in manifests.without_running(candidate(repo, base, change), "")] == due


def test_an_agent_may_run_each_command_that_updates_a_lock_file():
    for ecosystem in ECOSYSTEMS:
        for check in ecosystem.manifest_checks:
            assert not check.update or check.update.startswith(ecosystem.programs)


@pytest.mark.slow
@pytest.mark.parametrize(
    "manifest",
    [NEWER, f'{PROJECT}dependencies = ["tax"]\n[tool.uv.sources]\ntax = {{path = "tax-1-py3-none-any.whl"}}\n'],
    ids=["another Python", "a new dependency"],
)
def test_an_agent_is_sent_back_to_update_the_lock_file(sound, manifest):
    with zipfile.ZipFile(sound.path / "tax-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tax-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tax\nVersion: 1\n")
        wheel.writestr("tax-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tax-1.dist-info/RECORD", "")
    sound.write({"pyproject.toml": PROJECT})
    sound.must("uv", "lock", "--offline")
    sound.commit({"uv.lock": sound.read("uv.lock")})
    sound.base = sound.head
    done = sound.run({"write": {"pyproject.toml": manifest}}, {"sh": "uv lock --offline"}, flags=SUITE)
    assert "Run `uv lock`" in sound.briefs()[1]
    assert sound.landed(done) == ["pyproject.toml", "uv.lock"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lock", "update", "base", "change"),
    [
        ("package-lock.json", "npm install --package-lock-only --offline --no-audit", LOCAL, WITH_TAX),
        ("pnpm-lock.yaml", "pnpm install --lockfile-only --offline", LOCAL, WITH_TAX),
        ("Cargo.lock", "cargo update --offline", {"Cargo.toml": CRATE, "src/lib.rs": ""}, {"Cargo.toml": CRATE.replace("0.1", "0.2")}),
    ],
)  # fmt: skip
def test_a_stale_lock_file_is_red(sound, needs, lock, update, base, change):
    needs(update.split()[0])
    sound.write(base)
    sound.must(*update.split())
    sound.commit({lock: sound.read(lock)})
    done = sound.check(change, *SUITE)
    assert done.code == RED
    assert done.finding("stale-lock")["path"] == lock


@pytest.mark.slow
def test_a_lock_file_that_lacks_an_installed_package_is_red_though_uv_cannot_look_that_up(sound):
    sound.write({"pyproject.toml": PROJECT})
    sound.must("uv", "lock", "--offline")
    sound.commit({"uv.lock": sound.read("uv.lock")})
    done = sound.check({"pyproject.toml": f'{PROJECT}dependencies = ["pytest"]\n'}, *SUITE)
    assert done.code == RED
    assert done.finding("stale-lock")["path"] == "uv.lock"


@pytest.mark.slow
def test_a_lock_file_that_did_not_fit_before_is_named_as_not_checked(sound):
    sound.commit({"pyproject.toml": PROJECT, "uv.lock": "spoilt\n"})
    done = sound.check({"pyproject.toml": NEWER}, *SUITE)
    assert done.code == GREEN
    assert "uv.lock" in " ".join(done.json["not_checked"])


@pytest.mark.slow
def test_a_package_that_no_longer_builds_is_red_unless_its_backend_is_missing(sound):
    sound.commit({"pyproject.toml": BUILT})
    broken = sound.check({"pyproject.toml": BUILT.replace("[build", 'readme = "GONE.md"\n[build')}, *SUITE)
    assert broken.code == RED
    assert "GONE.md" in broken.finding("build-fails")["detail"]
    unknown = sound.check({"pyproject.toml": BUILT.replace('"hatchling"', '"no-such-backend"')}, *SUITE)
    assert unknown.code == GREEN
    assert "the package of pyproject.toml builds" in " ".join(unknown.json["not_checked"])
