"""Ruby, with Bundler and rake, and the runners minitest, test-unit and RSpec."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from dietrich_adapters.ecosystems import copies
from dietrich_adapters.ecosystems.ci import Action, CiFolder, CiSetup
from dietrich_adapters.ecosystems.code.syntax import Parser, Syntax
from dietrich_adapters.ecosystems.files import FileKinds, TreeFiles, in_test_folder, project_folders
from dietrich_adapters.ecosystems.manifests import ManifestCheck
from dietrich_adapters.ecosystems.packages import Destination, Setup, UserCheckout
from dietrich_adapters.ecosystems.protocol import Command, Ecosystem, Language, Signs
from dietrich_adapters.ecosystems.reports.lines import Lines, Recording, SuiteRun
from dietrich_adapters.ecosystems.reports.results import prepend
from dietrich_adapters.ecosystems.ruby import executed

_PROBES = Path(__file__).with_name("probes")
_PARSER = Parser('RUBYOPT= ruby -W0 -c "$FILE"', r"FILE:(?P<line>\d+): (?P<message>.*)")
_BUNDLERS_FILES = ("Gemfile.lock", ".bundle", "vendor/bundle")
_TASK = re.compile(
    r"(Rake::TestTask\.new|TestTask\.create|RSpec::Core::RakeTask\.new)(?:[( ] *[:'\"]?(?!do\b)(\w+))?"
    r"|^task[( ]+[:'\"]?(test|spec)\b(?!:\w)",
    re.MULTILINE,
)
_REQUIRE_EACH = 'Dir["{%s}/**/{test_*,*_test,*_spec,spec_*}.rb"].sort.each { |file| require "./#{file}" }'


class Ruby(Ecosystem):
    languages = {"rb": Language("Ruby", Syntax("tree_sitter_ruby", arms="when"), parser=_PARSER)}
    files = FileKinds(
        manifests="Gemfile Rakefile",
        lock_files="Gemfile.lock",
        tests="test_*.rb",
        test_setup="{test,spec,rails}_helper.rb",
        test_settings="Rakefile .rspec .simplecov .test-unit{,.yml}",
        runner_configs=".rspec",
        tooling="*.rake *.gemspec extconf.rb",
        build_output="*.gem *.bundle coverage/.{resultset,last_run}.json",
        litter=".rspec_status",
        never_carried="vendor/bundle/ *.gem",
    )
    tools = {"test": r"rspec|rake(?=$)|rake (test|spec)|(bin/)?rails test", "lint": "rubocop|standardrb"}
    task_runners = r"(?<![\w.-])rake(?=\s|$)"
    manifest_checks = (ManifestCheck("Gemfile.lock", {"Gemfile": "", "*.gemspec": ""}),)
    downloads = r"\b(bundle|gem) (install|update)\b"
    launcher = "bundle exec "
    programs = ("ruby", "rake", "rspec", "rubocop", "bundle exec", "bin/rails test")
    one_test = {
        "rspec": "rspec FILE:LINE",
        "minitest": "ruby -Ilib -Itest FILE -n NAME",
        "testunit": "ruby -Ilib -Itest FILE -n NAME",
    }
    toolchains = ".rbenv .rvm .rubies .gem .local/share/gem"
    registry_settings = ".gem/credentials .local/share/gem/credentials .bundle/config"
    symptoms = {
        "missing-program": (
            r"Could not find (?:gem |[\w.-]+.* in (?:locally installed gems|any of the sources))"
            r"|Don't know how to build task|is not yet checked out|Bundler::GemNotFound"
        ),
        "missing-module": r"cannot load such file -- (\S+)",
        "no-tests": "No examples found",
        "broken-code": r"SyntaxError|syntax errors?(?:,| found)|NameError|NoMethodError",
    }
    runners = {"minitest": False, "testunit": False, "rspec": False}
    recorded_suffixes = (".rb",)
    names_rows_alike = False
    interpreter = "ruby"
    signs = Signs(
        runner=r"defined\?\(? ?(::)?(Minitest|RSpec|Test::Unit)\b",
        introspection=r"\bcaller(_locations)?\b|\$0|\$PROGRAM_NAME",
        patching=r"^\s*(module|class) (::)?(Minitest|RSpec|Test::Unit)\b|\bMinitest::\w+\.(prepend|class_eval)",
        always_equal=r"define_(singleton_)?method\(:(==|eql\?)\) *\{ *(\|\w*\| *)?true",
        test_helper=r"\bexpect\(.*\)\.to",
    )

    def commands(self, files: Collection[str], manifests: Mapping[str, str]) -> Iterator[Command]:
        rakefile = manifests.get("Rakefile", "")
        lines = []
        if tasks := _test_tasks(rakefile):
            lines.append((f"rake {'compile ' if 'ExtensionTask' in rakefile else ''}{' '.join(tasks)}", "Rakefile"))
        if ".rspec" in files:
            lines.append(("rspec", ".rspec"))
        if "bin/rails" in files and "test/test_helper.rb" in files:
            yield Command("test", "bin/rails test", "bin/rails")
        for launcher in _launchers(files):
            yield from (Command("test", launcher + line, source) for line, source in lines)

    def ci_setup(self, folder: CiFolder) -> CiSetup:
        in_gemfile = re.search(r"""(?m)^ruby ["'](\d[\d.]*)""", folder.text("Gemfile"))
        version = folder.pinned_version("ruby", ".ruby-version") or (in_gemfile[1] if in_gemfile else "3.3")
        action = Action("ruby/setup-ruby@v1", {"ruby-version": version})
        installs = folder.unless_done("bundle install|bundler-cache", "bundle install")
        debian = {"bundle": "ruby-full ruby-bundler build-essential"}
        return CiSetup(action, f"ruby:{version}", debian, installs if "Gemfile" in folder.files else [])

    def default_commands(self, files: Collection[str], tests: list[str]) -> list[str]:
        folders = sorted({path.partition("/")[0] for path in tests if path.endswith(".rb")} & {"test", "tests", "spec"})
        has_source = "Gemfile" in files or any(path.endswith(".rb") and not in_test_folder(path) for path in files)
        if not has_source and all(path.count("/") > 2 for path in tests):
            return []  # They belong to a tool that the tests of another language bring along.
        lines = ["rspec"] if "spec" in folders else []
        if folders:
            paths = " ".join(f"-I{folder}" for folder in ("lib", *folders))
            lines.append(f"ruby {paths} -e '{_REQUIRE_EACH % ','.join(folders)}'")
        return [launcher + line for launcher in _launchers(files) for line in lines]

    def package_folders(self, user: UserCheckout, words: list[str]) -> list[Path]:
        return copies.folders(user, self._places(user.files))

    def prepare(self, destination: Destination) -> Setup:
        """A library often ignores its Gemfile.lock. Without it, Bundler could choose other versions than the user's."""
        return copies.plan(destination, self._places(destination.new), ["RUBYLIB", "BUNDLE_GEMFILE"])

    def _places(self, files: TreeFiles) -> list[str]:
        projects = project_folders(files, self.files)
        folders = [folder for folder in projects if posixpath.join(folder, "Gemfile") in files.paths]
        return [posixpath.join(folder, name) for folder in folders for name in _BUNDLERS_FILES]

    def instrument(self, env: dict[str, str], reports: Path) -> None:
        # RUBYOPT is split at spaces. Only a path that has one must rely on RUBYLIB, which a script may replace.
        if " " in str(_PROBES):
            prepend(env, "RUBYLIB", str(_PROBES), os.pathsep)
        prepend(env, "RUBYOPT", f"-r{'' if ' ' in str(_PROBES) else f'{_PROBES}/'}dietrich_probe", " ")

    def record_lines(self, env: dict[str, str], recording: Recording) -> None:
        executed.request(recording)

    def recorded_lines(self, recording: Recording, run: SuiteRun) -> Iterator[tuple[str, Lines]]:
        return executed.read(recording, run)

    def loaded_by(self, path: str, config: str) -> list[str]:
        return [f"{name.removesuffix('.rb')}.rb" for name in re.findall(r"(?:--require|-r)[ =](\S+)", config)]


def _launchers(files: Collection[str]) -> list[str]:
    """Bundler refuses to start if any gem of the Gemfile is missing, also one that the tests do not need."""
    return ["bundle exec ", ""] if "Gemfile" in files else [""]


def _test_tasks(rakefile: str) -> list[str]:
    """Return `test` and `spec` as far as the Rakefile has them, or else its first other test task."""
    found = [plain or name or ("spec" if "RSpec" in kind else "test") for kind, name, plain in _TASK.findall(rakefile)]
    return [name for name in ("test", "spec") if name in found] or found[:1]
