"""Go. It fetches its own dependencies, and `go test` reports through its JSON events."""

import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from dietrich_adapters.ecosystems import shim
from dietrich_adapters.ecosystems.ci import Action, CiFolder, CiSetup
from dietrich_adapters.ecosystems.code.syntax import Parser, Syntax
from dietrich_adapters.ecosystems.files import FileKinds, name_of
from dietrich_adapters.ecosystems.go import coverage, gotest
from dietrich_adapters.ecosystems.manifests import ManifestCheck
from dietrich_adapters.ecosystems.packages import Destination, Setup, downloads
from dietrich_adapters.ecosystems.protocol import Command, Ecosystem, Language, Signs
from dietrich_adapters.ecosystems.reports.lines import Lines, Recording, SuiteRun
from dietrich_adapters.ecosystems.reports.results import Outcome

_SYNTAX = Syntax("tree_sitter_go", arms="expression_case", entries="keyed_element", wrappers="nil int string")
_PARSER = Parser('gofmt -l "$FILE"', r"^FILE:(?P<line>\d+):\d+: (?P<message>.*)")


class Go(Ecosystem):
    languages = {"go": Language("Go", _SYNTAX, parser=_PARSER)}
    files = FileKinds(
        manifests="go.mod", package_lists="go.work", lock_files="go.sum", test_settings="go.work", generated="*.pb.go"
    )
    tools = {"test": "go test", "lint": "go vet|golangci-lint run"}
    other_test_calls = "gotestsum"
    programs = (
        "go test",
        "go build",
        "go run",
        "go vet",
        "go fmt",
        "go doc",
        "go list",
        "go env",
        "go generate",
        "go mod tidy",
        "gofmt",
        "goimports",
        "golangci-lint",
    )
    one_test = {"go": "go test ./PACKAGE -run NAME"}
    symptoms = {
        "no-tests": "no test files",
        "broken-code": r"\.go:\d+:\d+: (?!no required module|missing go\.sum|.*(?:dial tcp|lookup))",
        "network": "dial tcp|GOPROXY=off",
    }
    downloads = r"\bgo (install|get|mod download|run \S+@)"
    offline = {"GOPROXY": "off", "GONOPROXY": "none"}
    manifest_checks = (ManifestCheck("go.sum", {"go.mod": ""}, ("go list -deps -test ./...",), "go mod tidy"),)
    toolchains = "go .config/go/env"
    runners = {"go": True}
    recorded_suffixes = (".go",)
    interpreter = "go run"
    signs = Signs(
        runner=r"\btesting\.Testing\(\)|flag\.Lookup\(\"test\.",
        introspection=r"os\.(Args\[0\]|Executable)|runtime\.(Caller|Stack)|debug\.Stack",
        test_helper=r"\*testing\.T|testing\.TB|\bassert\.\w*Equal\(",
    )

    def commands(self, files: Collection[str], manifests: Mapping[str, str]) -> Iterator[Command]:
        if "go.mod" in files:
            yield Command("test", "go test ./...", "go.mod")
            yield Command("lint", "go vet ./...", "go.mod", is_default=True)

    def ci_setup(self, folder: CiFolder) -> CiSetup:
        wanted = re.search(r"(?m)^go (\d+\.\d+)", folder.text("go.mod") or folder.text("go.work"))
        version = wanted[1] if wanted else "1"
        action = Action("actions/setup-go@v5", {"go-version": version if wanted else "stable"})
        installs = folder.unless_done("go mod download", "go mod download") if "go.mod" in folder.files else []
        return CiSetup(action, f"golang:{version}", {"go": "golang"}, installs)

    def prepare(self, destination: Destination) -> Setup:
        caches = destination.caches
        return Setup(activate=lambda env: env.update(GOCACHE=str(caches / "go"))) if caches else Setup()

    def use_cache(self, env: dict[str, str], cache: Path, network: bool) -> None:
        env["GOCACHE"] = str(cache / "go-build")
        env["GOPATH"] = str(cache / "go")
        env["GOMODCACHE"] = str(cache / "go/pkg/mod")

    def fetch(self, destination: Destination) -> Setup:
        """The user's module cache serves as the first proxy. It also has their private modules."""
        gopath = os.environ.get("GOPATH", "").partition(":")[0] or Path.home() / "go"
        modules = Path(os.environ.get("GOMODCACHE") or Path(gopath, "pkg/mod"), "cache/download").absolute()
        # `go mod download` would also ask for .info files, which a build does not leave in the cache.
        from_user = f"GOPROXY={modules.as_uri()} GONOPROXY=none go list -deps -test ./..."
        command = f"({from_user} || go mod download)"
        return downloads(destination, command, "go.mod", "go.sum", "go.work")

    def instrument(self, env: dict[str, str], reports: Path) -> None:
        shim.install("go", gotest.run_tests, env, reports)

    def record_lines(self, env: dict[str, str], recording: Recording) -> None:
        recording.list_files_in("go.request")

    def recorded_lines(self, recording: Recording, run: SuiteRun) -> Iterator[tuple[str, Lines]]:
        return coverage.read(recording, run)

    def tests_in_packages(self, paths: list[str], tests: Iterable[Outcome]) -> list[Outcome] | None:
        """A test's id starts with its package's import path, which ends like the package's folder."""
        if not all(path.endswith("_test.go") for path in paths):
            return None  # Other packages can import any other file.
        endings = tuple(f"/{posixpath.dirname(path)}".rstrip("/") for path in paths)
        return [test for test in tests if test.id.partition("::")[0].endswith(endings)]

    def module_name(self, path: str) -> str:
        return name_of(posixpath.dirname(path)) or super().module_name(path)
