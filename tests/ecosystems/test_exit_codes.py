"""Nothing that Dietrich adds to a project's command turns its failure into a pass."""

import json
import subprocess

import pytest
from test_runners import ADDS, ASSERT, JS_BUG, NODE, RUNNERS, javascript

from dietrich_adapters.ecosystems import registry
from dietrich_adapters.ecosystems.reports import results
from dietrich_adapters.ecosystems.reports.lines import FOLDER, Recording
from kit.languages import SAMPLES

LATER = {"later.js": "console.log('step', 'two'); process.exit(1);\n"}
NEVER = "console.log('step', 'two'); process.exitCode = 1;"
JEST_REPORTER = {
    "jest.config.js": "module.exports = { reporters: ['<rootDir>/strict.js'] };\n",
    "strict.js": "module.exports = class { getLastError() { console.log('step', 'two'); return new Error(); } };\n",
}
VITEST_REPORTERS = {
    "vitest.config.mjs": "export default { test: { reporters: ['dot', {}, ['./strict.mjs', {}]] } };\n",
    "strict.mjs": f"export default class {{ onInit() {{ process.on('exit', () => {{ {NEVER} }}); }} }}\n",
}


def package(script, files=NODE):
    return (
        files | LATER | {"package.json": json.dumps({"name": "sum", "version": "1.0.0", "scripts": {"test": script}})}
    )


def workspace(script, inner):
    files = {f"{name}/{path}": content for name, part in inner.items() for path, content in part.items()}
    files["b/package.json"] = files["b/package.json"].replace('"sum"', '"other"')
    top = {"private": True, "workspaces": list(inner), "scripts": {"test": script}}
    return files | {"package.json": json.dumps(top), "pnpm-workspace.yaml": "packages: [a, b]\n"}


def with_bug(name, command):
    if name in SAMPLES:
        sample = SAMPLES[name]
        return sample.programs, sample.files | sample.bug, command, sample.adds
    program, files, _, bug, test = RUNNERS[name]
    return program, files | bug, command, test


TWO_STEPS = package("node --test && node later.js")
PACKAGES = {"a": TWO_STEPS, "b": package("node --test") | JS_BUG}
STEP = "step two"
# Each has its programs, its files, its command, and the failing test or else what the failing step prints.
CASES = {
    "npm": ("npm", TWO_STEPS, "npm test", STEP),
    "pnpm": ("pnpm", TWO_STEPS, "pnpm test", STEP),
    "pnpm10": ("pnpm10", TWO_STEPS, "pnpm10 test", STEP),
    "npm workspaces": ("npm", workspace("npm test --workspaces", PACKAGES), "npm test", f"b/{ADDS}"),
    "pnpm workspace": ("pnpm", workspace("pnpm -r --workspace-concurrency=1 test", PACKAGES), "pnpm test", f"b/{ADDS}"),
    "pnpm10 workspace": ("pnpm10", workspace("pnpm10 -r --workspace-concurrency=1 test", PACKAGES), "pnpm10 test", f"b/{ADDS}"),
    "jest": ("jest", javascript("") | JS_BUG, "jest", ADDS),
    "jest's reporter": ("jest", javascript("") | JEST_REPORTER, "jest", STEP),
    "vitest": ("vitest", javascript("") | JS_BUG, "vitest run --globals", ADDS),
    "vitest's reporter": ("vitest", javascript("") | VITEST_REPORTERS, "vitest run --globals", STEP),
    "mocha": ("mocha", javascript("", check=ASSERT) | JS_BUG, "mocha", ADDS),
    "make": with_bug("unittest by make", "make test"),
    "tox": with_bug("tox", "tox -q"),
    "go": with_bug("go", "make test"),
    "cargo": with_bug("cargo", "cargo test -q --lib"),
    "rake": with_bug("minitest", "rake test"),
    "test-unit": with_bug("test-unit", "ruby -Ilib test/test_sum.rb"),
    "rspec": with_bug("rspec", "rspec"),
    "composer": with_bug("phpunit", "composer -nq dump-autoload && composer -n run-script test"),
    "prove": with_bug("prove", "prove -lr t"),
    "bats": with_bug("bats", "bats test"),
    "ctest": with_bug("cmake", "cmake -B b -DSUM_BUILD_TESTS=ON && cmake --build b && ctest --test-dir b"),
}  # fmt: skip


def with_all_additions(project, reports, selection):
    env = project.env | {"DIETRICH_REPORTS": str(reports), "DIETRICH_CHECKOUT": str(project.path)}
    env["DIETRICH_LINES"] = str(reports / FOLDER)
    (reports / FOLDER).mkdir(parents=True)
    if selection:
        selection.save(reports)
    for ecosystem in registry.ECOSYSTEMS:
        env |= ecosystem.offline
        ecosystem.use_cache(env, project.root / "cache", network=False)
        ecosystem.instrument(env, reports)
        files = project.git("ls-files").splitlines()
        if changed := {path: [1] for path in files if path.endswith(ecosystem.recorded_suffixes)}:
            ecosystem.record_lines(env, Recording(project.path, reports / FOLDER, changed))
    return env | {name: value for name, value in project.env.items() if name == "GOCACHE"}


@pytest.mark.parametrize("name", CASES)
def test_a_failing_command_still_fails(repository, needs, name):
    programs, files, command, failure = CASES[name]
    for program in programs.split():
        needs(program)
    project = repository(files)
    selection = None
    for reports in (project.root / "whole", project.root / "selected"):
        env = with_all_additions(project, reports, selection)
        done = subprocess.run(command, shell=True, cwd=project.path, env=env, capture_output=True, text=True)
        for ecosystem in registry.ECOSYSTEMS:
            ecosystem.collect(done.stdout, reports)
        tests = results.read(reports, project.path)[0].tests
        assert tests, done.stdout + done.stderr
        assert STEP in done.stdout if failure == STEP else tests[failure].bad, done.stdout + done.stderr
        assert done.returncode != 0
        selection = results.Selection.of(test for test in tests.values() if "adds" in test.id.lower() or test.bad)
