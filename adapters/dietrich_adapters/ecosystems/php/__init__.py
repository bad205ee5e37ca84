"""PHP, with Composer and PHPUnit."""

import os
import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from dietrich_adapters.ecosystems import copies, manifests
from dietrich_adapters.ecosystems.ci import Action, CiFolder, CiSetup
from dietrich_adapters.ecosystems.code.syntax import Parser, Syntax
from dietrich_adapters.ecosystems.files import FileKinds, TreeFiles, is_below, parse_manifest, project_folders, table_at
from dietrich_adapters.ecosystems.packages import Destination, Setup, UserCheckout
from dietrich_adapters.ecosystems.protocol import Command, Ecosystem, Language, Signs

_PROBE = Path(__file__).with_name("probes") / "phpunit.php"
_SETTINGS = ("phpunit.xml", "phpunit.dist.xml", "phpunit.xml.dist")
_SYNTAX = Syntax(
    "tree_sitter_php:language_php",
    arms="case_statement|match_conditional_expression",
    entries="array_element_initializer",
)
_PARSER = Parser(
    'php -n -d short_open_tag=0 -d display_errors=1 -l "$FILE"',
    r"(Parse|Fatal) error: +(?P<message>.*) in FILE on line (?P<line>\d+)",
)
_LOCKED = (
    "name version require require-dev conflict replace provide minimum-stability prefer-stable repositories extra "
    "config.platform"
)
_DECLARATION = re.compile(r"\b(?:namespace|class|interface|trait|enum)\s+[\w\\]+")


class Php(Ecosystem):
    languages = {"php": Language("PHP", _SYNTAX, parser=_PARSER)}
    files = FileKinds(
        manifests="composer.json",
        package_lists=" ".join(_SETTINGS),
        lock_files="composer.lock",
        uninstallable="composer.lock",
        tests="*{Test,Tests,IT,Spec}.php *.phpt",
        test_settings="phpunit*.xml*",
        runner_configs="composer.json phpunit*.xml*",
        mixed="composer.json",
        build_output="vendor/composer/ vendor/autoload.php",
        litter=".phpunit.result.cache .phpunit.cache/ .php-cs-fixer.cache",
        never_carried="vendor/autoload.php vendor/composer/",
    )
    toolchains = ".phpenv .composer .config/composer"
    registry_settings = ".composer/auth.json .config/composer/auth.json"
    manifest_checks = (
        manifests.ManifestCheck(
            "composer.lock",
            {"composer.json": _LOCKED},
            ("composer validate --no-check-all --no-check-publish --no-plugins",),
            update="composer update --no-install",
        ),
    )
    downloads = r"\bcomposer (install|update|require)\b"
    tools = {
        "test": r"(php )?(\./)?(vendor/bin/)?phpunit|composer( run(-script)?)? (tests?|phpunit)",
        "lint": r"(\./)?vendor/bin/phpcs",
        "types": r"(\./)?vendor/bin/(phpstan|psalm)",
    }
    programs = (
        "php",
        "phpunit",
        "vendor/bin/phpunit",
        "vendor/bin/phpstan",
        "vendor/bin/php-cs-fixer",
        "composer test",
        "composer run",
        "composer update --no-install",
    )
    one_test = {"phpunit": "phpunit FILE --filter NAME"}
    symptoms = {
        "missing-program": r"Could not open input file|returned with error code 127",
        "no-tests": "No tests executed!",
        "broken-code": "Parse error: |ParseError|syntax error, unexpected",
    }
    runners = {"phpunit": True}
    interpreter = "php"
    signs = Signs(
        runner=r"PHPUNIT_COMPOSER_INSTALL|__PHPUNIT_PHAR__|class_exists\(.{1,3}PHPUnit",
        introspection=r"debug_backtrace\(|\$_SERVER\[.(argv|SCRIPT_NAME)",
        test_helper=r"(\$this->|self::|static::)assert[A-Z]",
    )

    def commands(self, files: Collection[str], manifests: Mapping[str, str]) -> Iterator[Command]:
        """A script that also runs linters comes last, because their findings would look like failing tests."""
        composer = manifests.get("composer.json", "")
        scripts = _table(composer, "scripts")
        names = [name for name in ("test", "tests", "phpunit", "test:unit", "unit") if name in scripts]
        plain = [name for name in names if isinstance(scripts[name], str) and "phpunit" in scripts[name]]
        yield from (Command("test", f"composer run-script {name}", "composer.json") for name in plain)
        if settings := next((name for name in _SETTINGS if name in files), None):
            yield from (Command("test", program, settings) for program in _programs(files, composer))
            if composer:  # Only a PHPUnit that Composer has installed loads the autoloader by itself.
                yield Command("test", f"phpunit --bootstrap {_vendor_name(composer)}/autoload.php", settings)
        others = [name for name in names if name not in plain]
        yield from (Command("test", f"composer run-script {name}", "composer.json") for name in others)

    def ci_setup(self, folder: CiFolder) -> CiSetup:
        """PHP's own image has no Composer, so the job takes both from Debian."""
        version = folder.pinned_version("php", ".php-version") or "8.3"
        action = Action("shivammathur/setup-php@v2", {"php-version": version})
        installs = folder.unless_done("composer[ -](install|update)", "composer install --no-interaction")
        debian = {"composer": "composer php-xml php-mbstring php-curl unzip"}
        return CiSetup(action, debian=debian, installs=installs if "composer.json" in folder.files else [])

    def default_commands(self, files: Collection[str], tests: list[str]) -> list[str]:
        folders = sorted({path.partition("/")[0] for path in tests if path.endswith("Test.php") and "/" in path})
        if not folders:
            return []
        folder = next((name for name in folders if name.lower() in ("test", "tests")), folders[0])
        options = " --bootstrap vendor/autoload.php" if "composer.json" in files else ""
        return [f"{program}{options} {shlex.quote(f'./{folder}')}" for program in _programs(files, "")]

    def package_folders(self, user: UserCheckout, words: list[str]) -> list[Path]:
        return copies.folders(user, self._vendor_folders(user, user.files).values())

    def prepare(self, destination: Destination) -> Setup:
        """Composer's autoloader finds the source from its own place. It is written anew, for the tree's classes."""
        vendors = self._vendor_folders(destination.user, destination.new)
        setup = copies.plan(destination, vendors.values())
        folders = [folder for folder, vendor in vendors.items() if vendor in setup.kept]
        dump = "composer dump-autoload --dev --no-interaction --no-scripts --working-dir"
        return replace(
            setup,
            recipe=(setup.recipe, [_autoloaded(destination.new, folder) for folder in folders]),
            optional_commands=[f"{dump} {shlex.quote(str(destination.path / folder))}" for folder in folders],
        )

    def _vendor_folders(self, user: UserCheckout, files: TreeFiles) -> dict[str, str]:
        """Return them by project. A project with nothing installed gets one only for an autoloader of its own."""
        found: dict[str, str] = {}
        for folder in project_folders(files, self.files):
            composer = _composer_json(files, folder)
            vendor = posixpath.join(folder, _vendor_name(composer))
            is_nested = any(is_below(folder, other) for other in found)
            if composer and (copies.installed(user, [vendor]) or (_table(composer, "autoload") and not is_nested)):
                found[folder] = vendor
        return found

    def instrument(self, env: dict[str, str], reports: Path) -> None:
        (reports / "dietrich.ini").write_text(f'auto_prepend_file="{_PROBE}"\n')
        # An empty entry stands for the folder that PHP reads anyway.
        env["PHP_INI_SCAN_DIR"] = f"{env.get('PHP_INI_SCAN_DIR', '')}{os.pathsep}{reports}"
        env["COMPOSER_PROCESS_TIMEOUT"] = "0"

    def loaded_by(self, path: str, config: str) -> list[str]:
        return re.findall(r"bootstrap=\"([^\"]+)", config)

    def scripts_for(self, words: set[str], path: str, config: str) -> list[str]:
        if not path.endswith(".json") or "composer" not in words:
            return []
        scripts = [value for name, value in _table(config, "scripts").items() if name in words]
        lines = [str(line) for value in scripts for line in (value if isinstance(value, list) else [value])]
        return [re.sub(r"^@(?!php )", "composer ", line) for line in lines]

    def with_tests_of(self, path: str, source: bytes, tests: bytes) -> bytes:
        return manifests.with_settings_of(path, source, tests, "scripts autoload-dev") if tests else source


def _composer_json(files: TreeFiles, folder: str) -> str:
    return "".join(files.texts([posixpath.join(folder, "composer.json")]).values())


def _table(composer: str, key: str) -> dict[str, Any]:
    return table_at(parse_manifest("composer.json", composer), key)


def _vendor_name(composer: str) -> str:
    """Take only a plain path below the project, because the folder is removed and made anew."""
    name = posixpath.normpath(str(_table(composer, "config").get("vendor-dir", "vendor")))
    return name if re.fullmatch(r"\w[\w./-]*", name) else "vendor"


def _programs(files: Collection[str], composer: str) -> list[str]:
    return [f"{_vendor_name(composer)}/bin/phpunit", "phpunit"] if "composer.json" in files else ["phpunit"]


def _autoloaded(files: TreeFiles, folder: str) -> object:
    """Return all that the autoloader is made from: its rules, and the classes that it lists by name."""
    composer = _composer_json(files, folder)
    rules = [_table(composer, "autoload"), _table(composer, "autoload-dev")]
    listed = [str(entry) for rule in rules if isinstance(rule.get("classmap"), list) for entry in rule["classmap"]]
    if _table(composer, "config").get("classmap-authoritative"):
        listed = ["."]
    places = [posixpath.normpath(f"/{folder}/{entry.partition('*')[0]}").lstrip("/") for entry in listed]
    code = [path for path in files.paths if path.endswith((".php", ".inc"))]
    sources = [path for path in code if any(is_below(path, place) for place in places)]
    return rules, {path: _DECLARATION.findall(text) for path, text in files.texts(sources).items()}
