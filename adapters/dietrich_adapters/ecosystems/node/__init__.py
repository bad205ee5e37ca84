"""JavaScript and TypeScript, with npm, pnpm, yarn and bun, and the runners node --test, jest, vitest, mocha and bun."""

import json
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from dietrich_adapters.ecosystems import manifests, shim
from dietrich_adapters.ecosystems.ci import CiFolder, CiSetup
from dietrich_adapters.ecosystems.code.syntax import Parser, Syntax
from dietrich_adapters.ecosystems.files import FileKinds, name_of, parse_manifest
from dietrich_adapters.ecosystems.node import bun, ci, executed, modules, packaging_checks, scripts
from dietrich_adapters.ecosystems.packages import Destination, Setup, UserCheckout
from dietrich_adapters.ecosystems.protocol import Command, Ecosystem, Language, Signs
from dietrich_adapters.ecosystems.reports.lines import Lines, Recording, SuiteRun
from dietrich_adapters.ecosystems.reports.results import prepend

_PROBES = Path(__file__).with_name("probes")
_TO_STDOUT = "--test-reporter-destination=stdout"
_REPORTERS = (
    f"--test-reporter={(_PROBES / 'node_test.cjs').as_uri()} --test-reporter-destination=stderr "
    f"--test-reporter=spec {_TO_STDOUT}"
)
_PROGRAMS_IN_THE_CACHE = {"COREPACK_HOME": "node/corepack", "PLAYWRIGHT_BROWSERS_PATH": "ms-playwright"}
_NO_TASK_CACHE = {"TURBO_FORCE": "true", "TURBO_ENV_MODE": "loose", "NX_SKIP_NX_CACHE": "true", "NX_DAEMON": "false"}
_SCRIPT_RUNNERS = {"npm", "pnpm", "yarn", "bun", "turbo", "run-s", "npm-run-all"}
_TEST_SETTINGS = "scripts jest mocha vitest ava tap c8 nyc babel config wireit workspaces"
_LOADED = re.compile(
    r"""(?:setupFiles\w*|globalSetup|globalTeardown|testEnvironment|testRunner|runner|preset|resolver|transform|require"""
    r"""|snapshotResolver|testResultsProcessor|preload|file)["']?\s*[:=]\s*([\[({][^])}]*|\S+)"""
)


def _language(name: str, grammar: str) -> Language:
    parser = Parser(f'node {shlex.quote(str(_PROBES / "parse.cjs"))} "$FILE"')
    return Language(name, Syntax(grammar, arms="switch_case", wrappers="String Decimal"), parser=parser)


class Node(Ecosystem):
    languages = {
        **dict.fromkeys(["js", "cjs", "mjs", "jsx"], _language("JavaScript", "tree_sitter_javascript")),
        **dict.fromkeys(["ts", "cts", "mts"], _language("TypeScript", "tree_sitter_typescript:language_typescript")),
        "tsx": _language("TypeScript", "tree_sitter_typescript:language_tsx"),
        "vue": Language("Vue"),
    }
    files = FileKinds(
        manifests="package.json",
        lock_files="package-lock.json npm-shrinkwrap.json pnpm-lock.yaml {yarn,deno,bun}.lock bun.lockb",
        tests="{test,tests}.{,c,m}{js,ts} test-*.{,c,m}js",
        test_settings=(
            "{jest,vitest,vite,babel,ava,karma}.*{conf,workspace,setup}* setupTests.* tsconfig*.json "
            ".{mocha,babel,swc,npm,yarn,nyc,c8,tap}rc* .pnpmfile.cjs turbo.json nx.json bunfig.toml node_modules/"
        ),
        runner_configs="package.json bunfig.toml .mocharc* {jest,vitest,vite}.config.{js,cjs,mjs,ts,cts,mts,json}",
        mixed="package.json",
        generated="*.min.{js,css} *.{js,css}.map",
        version_stamps="{version,_version,build-info}.{js,ts,json}",
        build_output=(
            "node_modules/ .next/ coverage/lcov-report/ dist/**.{js,cjs,mjs,map,css,gz,zip} "
            "build/**{bundle**,.min.**,.map} *.tsbuildinfo *.node"
        ),
        litter="node_modules .nyc_output/ .turbo/ .eslintcache",
        never_carried="node_modules/",
    )
    tools = {
        "test": r"(npm|pnpm|yarn|bun)( -r)?( run)? test([:-][\w:-]+)?|jest|vitest run|mocha|node --test",
        "lint": "eslint|(npm|pnpm|yarn) run lint",
        "types": "tsc",
    }
    other_test_calls = (
        r"vitest|(npm|pnpm|yarn|bun|turbo)( (-\S+|--(filter|prefix|dir|cwd) \S+|workspace \S+|run|exec))* "
        r"(test|coverage|jest|vitest|mocha)([:-]\S+)?"
    )
    task_runners = r"(?<![\w.-])(gulp|grunt)(?=\s|$)"
    launcher = "npx "
    programs = (
        "node",
        "npx",
        "npm test",
        "npm run",
        "npm exec",
        "npm ls",
        "npm install --package-lock-only",
        "pnpm test",
        "pnpm run",
        "pnpm exec",
        "pnpm install --lockfile-only",
        "yarn test",
        "yarn run",
        "bun test",
        "bun run",
        "bun install --lockfile-only",
        "tsc",
        "eslint",
        "prettier",
    )
    one_test = {
        "vitest": "npx vitest run FILE -t NAME",
        "jest": "npx jest FILE -t NAME",
        "mocha": "npx mocha FILE -g NAME",
        "bun": "bun test FILE -t NAME",
        "node": "node --test --test-name-pattern=NAME FILE",
    }
    symptoms = {
        "missing-program": "Missing script",
        "missing-module": "Cannot find (?:module|package) '([^']+)'",
        "missing-setup": r"(?:Preset|Module) \S+ .*not found|environment \S+ cannot be found|MISSING DEPENDENCY",
        "no-tests": "(?i)no tests? (?:files )?found|Could not find '",
        "broken-code": r"SyntaxError|does not provide an export|error TS\d+",
    }
    downloads = r"\b(bunx|pnpx|dlx|npx (-y|--yes)|(npm|pnpm|yarn|bun) (i|ci|install|add))(?![\w:-])"
    offline = {
        "npm_config_offline": "true",
        "npm_config_yes": "false",
        "pnpm_config_offline": "true",
        "pnpm_config_verify_deps_before_run": "false",
        "YARN_ENABLE_NETWORK": "0",
        "COREPACK_ENABLE_NETWORK": "0",
    }
    manifest_checks = packaging_checks.ALL
    toolchains = (
        ".nvm .volta .nodenv .local/share/fnm .bun .cache/ms-playwright .cache/puppeteer .cache/Cypress .cache/node"
    )
    registry_settings = ".npmrc .yarnrc .yarnrc.yml .config/pnpm/rc .config/pnpm/auth.ini .bunfig.toml"
    runners = {"node": False, "jest": True, "vitest": True, "mocha": False, "bun": True}
    selects_files = True
    recorded_suffixes = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx")
    names_rows_alike = False
    interpreter = r"node|tsx|ts-node|\$[({]NODE[)}]"
    signs = Signs(
        runner=(
            r"JEST_WORKER_ID|env\W+VITEST|NODE_TEST_CONTEXT|MOCHA_WORKER|__vitest"
            r"|NODE_ENV\W+[!=]==?\s*.test.|MODE\W+===?\s*.test."
            r"|typeof (global(This)?\.)?(jest|vi|it|test|describe|expect)\s*[!=]"
            r"|\bglobal(This)?\.(jest|it|test|describe|expect)\b"
        ),
        introspection=(
            r"process\.(argv|execArgv|title|env\.npm_lifecycle)|require\.(main\.|cache)|module\.parent"
            r"|Error\([^)]*\)\.stack"
        ),
        assertion_library="assert|expect|chai|Assertion",
        assertion_alias=r"(\w+)(?: = require\(| from ).(?:node:)?(?:assert|chai)\b",
        patching=r"require\(.(node:)?assert[/\w]*.\)\.\w+\s*=(?!=)|\bexpect\.(extend|addEqualityTesters)\(",
        always_equal=r"\breturn expect\.any(thing)?\(|\bjest\.asymmetricMatcher",
        test_helper=r"\bexpect\(.*\)\.to|\bassert\.\w*[eE]qual\(",
    )

    def commands(self, files: Collection[str], manifests: Mapping[str, str]) -> Iterator[Command]:
        yield from scripts.commands(files, manifests)

    def ci_setup(self, folder: CiFolder) -> CiSetup:
        return ci.setup(folder)

    def default_commands(self, files: Collection[str], tests: list[str]) -> list[str]:
        return ["bun test", "node --test"] if scripts.uses_bun(files) else ["node --test"]

    def package_folders(self, user: UserCheckout, words: list[str]) -> list[Path]:
        return list(modules.installed(user, user.files).values())

    def prepare(self, destination: Destination) -> Setup:
        return modules.prepare(destination)

    def use_cache(self, env: dict[str, str], cache: Path, network: bool) -> None:
        env.pop("NPM_CONFIG_CACHE", None)
        env["npm_config_cache"] = str(cache / "npm")
        env["PNPM_HOME"] = str(cache / "pnpm")  # Its store lies there.
        env["YARN_GLOBAL_FOLDER"] = str(cache / "yarn-global")
        env["BUN_INSTALL_CACHE_DIR"] = str(cache / "bun")
        if not network:
            env["npm_config_fetch_retries"] = "0"  # It would wait for 70 seconds in each test that installs a package.
        # These tools keep programs in the user's cache, which need only be read.
        users = Path(env.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        for variable, folder in _PROGRAMS_IN_THE_CACHE.items():
            if (users / folder).is_dir():
                env.setdefault(variable, str(users / folder))

    def instrument(self, env: dict[str, str], reports: Path) -> None:
        preload = json.dumps(str(_PROBES / "preload.cjs"), ensure_ascii=False)
        prepend(env, "NODE_OPTIONS", f"--require {preload} {_REPORTERS}", " ")
        env.pop("NODE_TEST_CONTEXT", None)
        env |= _NO_TASK_CACHE | {"WIREIT_CACHE": "none"}
        env["pnpm_config_bail"] = "false"  # This is for pnpm 12, which is no Node program. See forPnpm in the preload.
        shim.install("bun", bun.run_tests, env, reports, runs_scripts=True)
        if env.get("AGENT", "1") == "1" and env.keys() & {"AGENT", "CLAUDECODE", "REPL_ID"}:
            env["AGENT"] = "0"  # bun hides the tests that pass if it finds a coding agent's variables.

    def retry(self, env: dict[str, str], reports: Path, output: str) -> bool:
        options = env["NODE_OPTIONS"]
        if "must match the number of specified '--test-reporter-destination'" in output:
            env["NODE_OPTIONS"] = f"{options} {_TO_STDOUT}"  # The script names a reporter and no destination.
        elif "--test-reporter= is not allowed in NODE_OPTIONS" in output:
            env["NODE_OPTIONS"] = options.replace(_REPORTERS, "")  # This Node is too old for test reporters.
        return env["NODE_OPTIONS"] != options

    def collect(self, output: str, reports: Path) -> None:
        bun.collect(output, reports)

    def record_lines(self, env: dict[str, str], recording: Recording) -> None:
        recording.list_files_in("node.request")
        env.setdefault("NODE_V8_COVERAGE", str(recording.folder / "v8"))

    def recorded_lines(self, recording: Recording, run: SuiteRun) -> Iterator[tuple[str, Lines]]:
        return executed.read(recording, run)

    def module_files(self, name: str) -> list[str]:
        return [f"{name}.js", f"{name}.cjs"]

    def loaded_by(self, path: str, config: str) -> list[str]:
        if name_of(path) == "package.json":  # Elsewhere in it, `require` and `file` name the package's own source.
            package = parse_manifest(path, config)
            config = json.dumps([package.get("jest"), package.get("mocha")])
        return _LOADED.findall(config)

    def scripts_for(self, words: set[str], path: str, config: str) -> list[str]:
        if name_of(path) != "package.json" or not words & _SCRIPT_RUNNERS:
            return []
        return [line for name, line in scripts.read(config).items() if re.sub(r"^(pre|post)", "", name) in words]

    def may_reach(self, words: set[str], path: str, config: str) -> list[str]:
        """`run-s lint:*` runs each script whose name starts so."""
        groups = tuple(word for word in words if word.endswith(":"))
        names = {name for name in scripts.read(config) if name.startswith(groups)} if path.endswith(".json") else set()
        return self.scripts_for(words | names | ({"npm"} if names else set()), path, config)

    def with_tests_of(self, path: str, source: bytes, tests: bytes) -> bytes:
        """A new package brings its own settings, except for those that would govern the old tests."""
        return manifests.with_settings_of(path, source, tests, _TEST_SETTINGS if tests else "jest mocha")
