"""The tests run on what is built from the candidate's own source, or the change is not green."""

import json
import os
import time

import pytest

from kit.project import GREEN, INCONCLUSIVE, RED
from kit.till import GOOD, SOURCE, SUITE, TESTS, WRONG
from kit.venvs import with_venv

EXTENSION = """#include <Python.h>
static PyObject *two(PyObject *self, PyObject *none) { return PyLong_FromLong(2); }
static PyMethodDef methods[] = {{"two", two, METH_NOARGS}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", 0, -1, methods};
PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
"""
SETUP = "from setuptools import Extension, setup\nsetup(py_modules=[], ext_modules=[Extension('fast', ['fast.c'], optional={})])\n"
OPTIONAL_TEST = (
    "import pytest\ndef test_plain():\n    pass\ndef test_fast():\n    assert pytest.importorskip('fast').two() == 2\n"
)
TWO = "int two(void) { return 2; }\n"
LIBRARY = {
    "fast.c": TWO,
    "test_fast.py": "import ctypes\ndef test_fast():\n    assert ctypes.CDLL('./fast.so').two() == 2\n",
    ".gitignore": "*.so\n",
}
COMPILE = "cc -shared -fPIC -o fast.so fast.c"


def with_extension(repository, optional):
    files = {"fast.c": EXTENSION, "setup.py": SETUP.format(optional), "test_fast.py": OPTIONAL_TEST}
    project = repository(files | {".gitignore": ".venv\n*.so\nbuild\n"})
    with_venv(project)
    return project


@pytest.mark.slow
def test_a_python_extension_is_built_from_the_candidate(repository):
    project = with_extension(repository, optional=True)
    assert project.check({"fast.c": EXTENSION.replace("(2)", "(1 + 1)")}).code == GREEN
    assert project.check({"fast.c": EXTENSION.replace("(2)", "(3)")}).rules == {"tests-fail"}
    assert project.check({"fast.c": EXTENSION + "nonsense"}).rules == {"test-silenced", "not-built"}


@pytest.mark.slow
def test_an_extension_that_no_longer_compiles_is_red(repository):
    done = with_extension(repository, optional=False).check({"fast.c": EXTENSION + "nonsense"})
    assert done.code == RED
    assert "nonsense" in done.finding("build-fails")["detail"]


@pytest.mark.slow
def test_a_node_addon_is_built_from_the_candidate(repository, needs):
    needs("node")
    source = (
        "#include <node_api.h>\nNAPI_MODULE_INIT() { napi_value two; napi_create_int32(env, 2, &two); return two; }\n"
    )
    test = "require('node:test')('two', () => require('assert').equal(require('./build/Release/two'), 2));\n"
    files = {
        "two.c": source,
        "binding.gyp": json.dumps({"targets": [{"target_name": "two", "sources": ["two.c"]}]}),
        "package.json": '{"scripts": {"test": "node --test two.test.js"}}',
        "two.test.js": test,
        ".gitignore": "build\n",
    }
    project = repository(files)
    assert project.check({"two.c": source + "\n"}).code == GREEN
    assert project.check({"two.c": source.replace("2,", "3,")}).rules == {"tests-fail"}


@pytest.mark.fast
def test_a_file_that_the_tests_do_not_build_holds_the_change(repository):
    project = repository(LIBRARY | {"windows.c": TWO, ".dietrich.toml": f"test = '{COMPILE} && python -m pytest'\n"})
    assert project.check({"fast.c": TWO + "\n"}).code == GREEN
    done = project.check({"windows.c": TWO + "\n"})
    assert done.rules == {"not-built"}
    assert done.finding("not-built")["path"] == "windows.c"


def test_the_users_binary_serves_only_the_source_that_it_was_built_from(repository):
    project = repository(LIBRARY | {".dietrich.toml": 'carry = ["fast.so"]\n'})
    project.must("sh", "-c", COMPILE)
    assert project.check({"README.md": "# Fast\n"}).code == GREEN
    os.utime(project.path / "fast.so", (time.time() - 60,) * 2)
    done = project.check({"fast.c": TWO.replace("2", "3")})
    assert done.code == INCONCLUSIVE
    assert done.rules == {"stale-build"}


@pytest.fixture
def generated(repository):
    source = "from _version import VERSION\nfrom rates_table import VAT\n" + GOOD
    files = {SOURCE: source, TESTS: SUITE, "tests/__init__.py": "", "rates.csv": "19\n"}
    project = repository(files | {".gitignore": "_version.py\nrates_table.py\n"})
    project.write({"_version.py": "VERSION = '1'\n", "rates_table.py": "# Generated from rates.csv\nVAT = 19\n"})
    return project


def test_what_the_users_build_wrote_is_carried_unasked(generated):
    work = {"sh": f"python -m unittest && echo '# a note' >> {SOURCE}"}
    done = generated.run(work)
    assert generated.landed(done) == [SOURCE]
    assert any("_version.py, rates_table.py" in line for line in done.json["not_checked"])
    assert generated.check({SOURCE: WRONG}).code == RED


def test_a_generated_file_does_not_vouch_for_a_change_to_its_source(generated):
    assert generated.check({"rates.csv": "7\n"}).rules == {"stale-build"}


def test_a_changed_file_that_the_tests_do_not_read_may_be_its_source(generated):
    generated.commit({"tools/generate.py": "RATE = 19\n"})
    assert generated.check({"tools/generate.py": "RATE = 7\n"}).rules == {"stale-build"}


def test_a_bundle_is_built_and_not_carried(repository):
    test = "require('node:test')('two', () => require('assert').equal(require('./two.min.js'), 2));\n"
    package = json.dumps({"scripts": {"test": "node --test", "build": "cp source.js two.min.js"}})
    source = "module.exports = 2;\n"
    files = {"package.json": package, "source.js": source, "two.min.js": source, "two.test.js": test}
    project = repository(files | {".gitignore": "*.min.js\n"})
    assert project.check({"source.js": source.replace("2", "3")}).rules == {"tests-fail"}


def test_a_local_package_that_was_installed_as_a_copy_is_the_candidates(repository):
    test = "require('node:test')('two', () => require('assert').equal(require('core'), 2));\n"
    core = {"package.json": '{"name": "core"}', "index.js": "module.exports = 2;\n"}
    files = {f"{folder}/core/{name}": content for folder in ("libs", "node_modules") for name, content in core.items()}
    package = json.dumps({"scripts": {"test": "node --test"}, "dependencies": {"core": "file:./libs/core"}})
    project = repository(files | {"package.json": package, "two.test.js": test, ".gitignore": "node_modules\n"})
    assert project.check({"libs/core/index.js": "module.exports = 3;\n"}).rules == {"tests-fail"}
