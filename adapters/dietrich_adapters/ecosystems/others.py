"""The languages of which Dietrich knows only files and syntax. Their tests are judged by JUnit XML or the exit code."""

from dietrich_adapters.ecosystems.files import FileKinds
from dietrich_adapters.ecosystems.protocol import Ecosystem, Language, Signs
from dietrich_adapters.ecosystems.syntax import Syntax


class C(Ecosystem):
    languages = {
        **dict.fromkeys(["c", "h"], Language("C", Syntax("tree_sitter_c"))),
        **dict.fromkeys(["cc", "cpp", "hpp"], Language("C++", Syntax("tree_sitter_cpp", wrappers="std string"))),
    }
    files = FileKinds(
        tests="test_*.{c,cpp}",
        test_settings="CTestConfig.cmake",
        generated="*.pb.{cc,h}",
        build_output="CMakeFiles/ *.o *.obj *.a *.so *.dylib *.dll *.exe",
    )
    tools = {"test": "ctest"}


class Ruby(Ecosystem):
    languages = {"rb": Language("Ruby", Syntax("tree_sitter_ruby", arms="when"))}
    files = FileKinds(lock_files="Gemfile.lock", tests="test_*.rb", test_settings="Rakefile .rspec")
    tools = {"test": "rspec"}
    launcher = "bundle exec "
    interpreter = "ruby"
    signs = Signs(test_helper=r"\bexpect\(.*\)\.to")


class Php(Ecosystem):
    _syntax = Syntax(
        "tree_sitter_php:language_php",
        arms="case_statement|match_conditional_expression",
        entries="array_element_initializer",
    )
    languages = {"php": Language("PHP", _syntax)}
    files = FileKinds(
        lock_files="composer.lock",
        uninstallable="composer.lock",
        tests="*{Test,Tests,IT,Spec}.php",
        test_settings="phpunit.xml*",
    )
    tools = {"test": "phpunit"}


class CSharp(Ecosystem):
    languages = {"cs": Language("C#", Syntax("tree_sitter_c_sharp", arms="switch_section|switch_expression_arm"))}
    files = FileKinds(tests="*{Test,Tests,IT,Spec}.cs")


class Shell(Ecosystem):
    languages = {"sh": Language("Shell")}
    files = FileKinds(tests="test_*.sh {test,tests}.sh *.bats", tooling="*.sh")
    symptoms = {"missing-program": r"(?m)command not found|: not found$|^env: .*No such file"}
    interpreter = r"(?:ba|z|da)?sh|\$[({]SHELL[)}]"


class Perl(Ecosystem):
    languages = dict.fromkeys(["pl", "pm"], Language("Perl"))
    interpreter = "perl"


class Elixir(Ecosystem):
    languages = dict.fromkeys(["ex", "exs"], Language("Elixir"))
    files = FileKinds(lock_files="mix.lock", uninstallable="mix.lock")


class Rest(Ecosystem):
    languages = {
        "swift": Language("Swift", Syntax("tree_sitter_swift", arms="switch_entry")),
        "hs": Language("Haskell"),
        "lua": Language("Lua", Syntax("tree_sitter_lua")),
        "dart": Language("Dart"),
        "sql": Language("SQL"),
    }
    files = FileKinds(lock_files="pubspec.lock", tests="*{Test,Tests,IT,Spec}.swift")


ALL = [C(), Ruby(), Php(), CSharp(), Shell(), Perl(), Elixir(), Rest()]
