"""The languages of which Dietrich knows only files and syntax. They are judged by JUnit XML, TAP or the exit code."""

from dietrich_adapters.ecosystems.code.syntax import Syntax
from dietrich_adapters.ecosystems.files import FileKinds
from dietrich_adapters.ecosystems.manifests import ManifestCheck
from dietrich_adapters.ecosystems.protocol import Ecosystem, Language


class CSharp(Ecosystem):
    languages = {"cs": Language("C#", Syntax("tree_sitter_c_sharp", arms="switch_section|switch_expression_arm"))}
    files = FileKinds(tests="*{Test,Tests,IT,Spec}.cs")


class Elixir(Ecosystem):
    languages = dict.fromkeys(["ex", "exs"], Language("Elixir"))
    files = FileKinds(lock_files="mix.lock", uninstallable="mix.lock")
    manifest_checks = (ManifestCheck("mix.lock", {"mix.exs": ""}),)


class Rest(Ecosystem):
    languages = {
        "swift": Language("Swift", Syntax("tree_sitter_swift", arms="switch_entry")),
        "hs": Language("Haskell"),
        "lua": Language("Lua", Syntax("tree_sitter_lua")),
        "dart": Language("Dart"),
        "sql": Language("SQL"),
    }
    files = FileKinds(lock_files="pubspec.lock", tests="*{Test,Tests,IT,Spec}.swift")
    manifest_checks = (ManifestCheck("pubspec.lock", {"pubspec.yaml": ""}),)


ALL = [CSharp(), Elixir(), Rest()]
