"""C, C++ and their relatives, with CMake, Meson and Automake.

Each run builds from nothing. A kept build folder would remember options, lists of files and programs of other trees.
The results are read from the output, because a generated Makefile starts its runner by a path that nothing can change.
"""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from dietrich_adapters.ecosystems.c import automake, build_scripts, cmake, meson
from dietrich_adapters.ecosystems.ci import CiFolder, CiSetup
from dietrich_adapters.ecosystems.code.syntax import Syntax
from dietrich_adapters.ecosystems.files import FileKinds
from dietrich_adapters.ecosystems.manifests import ManifestCheck
from dietrich_adapters.ecosystems.protocol import Command, Ecosystem, Language
from dietrich_adapters.ecosystems.reports import results
from dietrich_adapters.ecosystems.reports.results import Outcome

BUILD_FOLDER = "build-dietrich"
_ERROR = "#error This file was compiled."
_C = Syntax("tree_sitter_c")
_CPP = Syntax("tree_sitter_cpp", wrappers="std string")
_BUILD_ERROR = (
    r"(?m)^\S[^:\n]*\.(?:[ch](?:c|h|pp|xx)?|mm?|xs|inl|[it]pp):\d+(?::\d+)?: (?:fatal )?error: .*"
    r"|undefined reference to .*|multiple definition of .*|^Undefined symbols .*"
)
_BUILD_STOPPED = re.compile(r"(?m)^(g?make(\[\d+\])?: \*\*\*|ninja: build stopped|error building )")


class C(Ecosystem):
    languages = {
        **dict.fromkeys(["c", "h"], Language("C", _C, _ERROR)),
        **dict.fromkeys(["cc", "cpp", "cxx", "hh", "hpp", "hxx", "inl", "ipp", "tpp"], Language("C++", _CPP, _ERROR)),
        "m": Language("Objective-C", _C, _ERROR),
        "mm": Language("Objective-C++", _CPP, _ERROR),
        "cu": Language("CUDA", _CPP, _ERROR),
    }
    manifest_checks = (ManifestCheck("conan.lock", {"conanfile.*": ""}),)
    files = FileKinds(
        manifests="CMakeLists.txt meson.build configure.ac",
        package_lists="meson_options.txt meson.options",
        lock_files="conan.lock",
        tests="{test_*,test,tests,*_tests,*_unittest}.{c,cc,cpp,cxx}",
        test_settings="CTestConfig.cmake CTestCustom.cmake* CMakePresets.json",
        mixed="CMakeLists.txt meson.build Makefile.am",
        generated="*.pb.{cc,h}",
        build_output="CMakeFiles/ CMakeCache.txt meson-private/ *.o *.obj *.lo *.la *.a *.so *.dylib *.dll *.exe",
        litter=f"{BUILD_FOLDER}/ autom4te.cache/ **/Testing/Temporary/",
        never_carried=f"{BUILD_FOLDER}/ CMakeFiles/ CMakeCache.txt cmake-build-*/ *.{{o,obj,lo}}",
    )
    tools = {"test": "cmake --workflow|ctest --build-and-test"}  # A plain `ctest` needs the lines before it.
    task_runners = r"\bctest .*--stop-on-failure|\bmeson test .*--maxfail"
    other_test_calls = "ctest|meson test"
    programs = (
        "cc",
        "c++",
        "gcc",
        "g++",
        "clang",
        "clang++",
        "clang-format",
        "cmake",
        "ctest",
        "meson",
        "ninja",
        "make",
    )
    one_test = {"ctest": "ctest --test-dir BUILD -R NAME", "meson": "meson test -C BUILD NAME"}
    symptoms = {
        "missing-program": r"No CMAKE_\w+_COMPILER could be found|Could not detect Ninja|Unknown compiler",
        "missing-module": r"fatal error: '?([\w./+-]+?)(?:: No such file|' file not found)|\n  Could NOT find (\w+)",
        "no-tests": "No tests were found!!!|No tests defined",
        "broken-code": _BUILD_ERROR,
    }
    runners = {"ctest": False, "meson": False, "automake": False, "cc": False}

    def commands(self, files: Collection[str], manifests: Mapping[str, str]) -> Iterator[Command]:
        for line in cmake.commands(files, manifests.get("CMakeLists.txt", ""), BUILD_FOLDER):
            yield Command("test", line, "CMakeLists.txt")
        for line in meson.commands(manifests, BUILD_FOLDER):
            yield Command("test", line, "meson.build")
        for line in automake.commands(files):
            yield Command("test", line, "configure.ac")

    def ci_setup(self, folder: CiFolder) -> CiSetup:
        by_manifest = {
            "CMakeLists.txt": {"cmake": "cmake"},
            "meson.build": {"meson": "meson"},
            "configure.ac": {"automake": "autoconf automake libtool"},
        }
        tools = [tool for name, tools in by_manifest.items() if name in folder.files for tool in tools.items()]
        return CiSetup(debian={"c++": "build-essential", **dict(tools)})

    def includes(self, subfolder: str, manifests: Mapping[str, str]) -> bool:
        """A script names only the next folder down, whose own script goes on from there."""
        name = re.escape(subfolder.partition("/")[0])
        call = rf"(?i)(add_subdirectory|subdirs?|AC_CONFIG_SUBDIRS)\s*\([^)]*(?<![\w.-]){name}(?![\w.-])"
        return any(re.search(call, manifests.get(manifest, "")) for manifest in self.files.manifests.split())

    def instrument(self, env: dict[str, str], reports: Path) -> None:
        env.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(os.cpu_count() or 1))
        env["CTEST_OUTPUT_ON_FAILURE"] = "1"
        env.pop("CTEST_PROGRESS_OUTPUT", None)

    def collect(self, output: str, reports: Path) -> None:
        for runner, read in (("ctest", cmake.read), ("meson", meson.read), ("automake", automake.read)):
            if found := read(output):
                results.write(reports, runner, *found)
        if _BUILD_STOPPED.search(output) and not any(reports.glob("*.jsonl")):
            errors = sorted(set(re.findall(_BUILD_ERROR, output)))  # A parallel build prints them in any order.
            if errors:
                results.write(reports, "cc", [Outcome("the build", "error", message="\n".join(errors))], complete=True)

    def with_tests_of(self, path: str, source: bytes, tests: bytes) -> bytes:
        return build_scripts.with_tests_of(source, tests) if tests else source
