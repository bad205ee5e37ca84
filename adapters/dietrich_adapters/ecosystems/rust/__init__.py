"""Rust, with Cargo. Cargo fetches its own dependencies."""

import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from dietrich_adapters.ecosystems import manifests, shim
from dietrich_adapters.ecosystems.ci import Action, CiFolder, CiSetup
from dietrich_adapters.ecosystems.code.syntax import Parser, Source
from dietrich_adapters.ecosystems.files import FileKinds, is_below, parse_manifest
from dietrich_adapters.ecosystems.packages import Destination, Setup, downloads
from dietrich_adapters.ecosystems.protocol import Command, Ecosystem, Language, Signs
from dietrich_adapters.ecosystems.rust import items, libtest
from dietrich_adapters.hashing import signature

_TEST_SETTINGS = (
    "test bench bin lib.test lib.doctest lib.harness package.autotests package.autolib package.autobins "
    "features.default profile.test profile.dev workspace.members workspace.default-members workspace.exclude"
)
_LOCKED = (
    "*dependencies features patch replace package.name package.version workspace.package.version workspace.members "
    "workspace.exclude"
)
# On stdin, rustfmt does not look for the file's modules. Each edition has its own keywords.
_PARSER = Parser(
    'rustfmt --edition 2021 <"$FILE" >/dev/null || rustfmt --edition 2015 <"$FILE" >/dev/null 2>&1',
    r"^error(\[E\d+\])?: (?P<message>.*)\n *--> <stdin>:(?P<line>\d+)",
)


class Rust(Ecosystem):
    languages = {"rs": Language("Rust", items.SYNTAX, parser=_PARSER)}
    files = FileKinds(
        manifests="Cargo.toml",
        lock_files="Cargo.lock",
        tests="{test,tests,*_tests}.rs",
        test_settings=".cargo/ /.config/nextest.toml",
        mixed="Cargo.toml *.rs",
        build_output="target/{debug,release}/ *.rlib",
        never_carried="target/",
    )
    tools = {"test": "cargo test", "lint": "cargo clippy"}
    other_test_calls = r"(cargo|cross|\$\{\{[^}]*\}\})( \+\S+)? (test|nextest run|tarpaulin|llvm-cov)"
    programs = (
        "cargo test",
        "cargo nextest",
        "cargo build",
        "cargo check",
        "cargo run",
        "cargo clippy",
        "cargo fmt",
        "cargo tree",
        "cargo update --workspace",
        "rustfmt",
        "rustc",
    )
    one_test = {"cargo": "cargo test NAME"}
    symptoms = {
        "broken-code": r"error\[E\d+\]|could not compile",
        "network": "failed to (?:download|get `|load source)|(?:using|in) offline mode|Could not resolve",
    }
    toolchains = ".rustup .cargo"
    registry_settings = ".cargo/credentials .cargo/credentials.toml .cargo/config .cargo/config.toml"
    downloads = r"\b(cargo install|rustup (component|toolchain|update))\b"
    offline = {"CARGO_NET_OFFLINE": "true", "RUSTUP_AUTO_INSTALL": "0"}
    manifest_checks = (
        manifests.ManifestCheck(
            "Cargo.lock",
            {"Cargo.toml": _LOCKED},
            ("cargo update --workspace --locked --offline",),  # `cargo metadata` needs the crates of all platforms.
            update="cargo update --workspace",
        ),
    )
    runners = {"cargo": False}
    signs = Signs(
        runner=r"cfg!\((not\()?test\)|cfg\((all\(|any\()?not\(test\)",
        introspection="thread::current|current_exe|Backtrace::",
        patching=r"macro_rules!\s*(debug_)?assert(_eq|_ne)?\b",
    )

    def commands(self, files: Collection[str], manifests: Mapping[str, str]) -> Iterator[Command]:
        if "Cargo.toml" in manifests:
            is_workspace = "[workspace" in manifests["Cargo.toml"]
            yield Command("test", "cargo test --workspace" if is_workspace else "cargo test", "Cargo.toml")
            yield Command("lint", "cargo clippy", "Cargo.toml", is_default=True)

    def ci_setup(self, folder: CiFolder) -> CiSetup:
        """rustup follows a rust-toolchain.toml by itself."""
        action = Action("dtolnay/rust-toolchain@stable", {"components": "clippy, rustfmt"})
        installs = ["cargo fetch"] if "Cargo.toml" in folder.files else []
        is_workspace = "[workspace" in folder.text("Cargo.toml")
        return CiSetup(action, "rust:1", {"cargo": "cargo"}, installs, covers_subfolders=is_workspace)

    def includes(self, subfolder: str, manifests: Mapping[str, str]) -> bool:
        """`--workspace` tests the members. A crate that another one names by its path is a member too."""
        manifest = manifests.get("Cargo.toml", "")
        workspace = parse_manifest("Cargo.toml", manifest).get("workspace")
        if not isinstance(workspace, dict):
            return False
        if any(is_below(subfolder, str(excluded)) for excluded in workspace.get("exclude", [])):
            return False
        members = [posixpath.normpath(str(member)) for member in workspace.get("members", [])]
        return any(fnmatch(subfolder, member) for member in members) or f'"{subfolder}"' in manifest

    def toolchain_stamp(self, env: Mapping[str, str]) -> object:
        rustup = Path(env.get("RUSTUP_HOME") or Path.home() / ".rustup")
        return signature(rustup / "update-hashes"), signature(rustup / "settings.toml")

    def prepare(self, destination: Destination) -> Setup:
        """Each checkout keeps a `target` folder of its own, so that the next build is incremental."""
        crates = map(posixpath.dirname, destination.new.named("Cargo.toml"))
        targets = [posixpath.join(crate, "target") for crate in crates]
        return Setup(kept=targets, activate=lambda env: env.pop("CARGO_TARGET_DIR", None))

    def use_cache(self, env: dict[str, str], cache: Path, network: bool) -> None:
        """Cargo keeps its downloads and its settings in one folder. The user's settings may name a mirror."""
        users = Path(env.get("CARGO_HOME") or Path.home() / ".cargo")
        own = cache / "cargo"
        for name in ("config", "config.toml", "credentials.toml"):
            with suppress(OSError):
                if (users / name).exists() and not own.is_symlink():
                    own.mkdir(exist_ok=True)
                    (own / name).symlink_to(users / name)
        env["CARGO_HOME"] = str(own)
        if not network:
            env["CARGO_NET_OFFLINE"] = "true"

    def fetch(self, destination: Destination) -> Setup:
        return downloads(destination, "cargo fetch", "Cargo.toml", "Cargo.lock")

    def instrument(self, env: dict[str, str], reports: Path) -> None:
        shim.install("cargo", libtest.run_tests, env, reports)
        env |= {"CARGO_TERM_COLOR": "never", "CARGO_TERM_QUIET": "false", "CARGO_TERM_VERBOSE": "false"}

    def with_tests_of(self, path: str, source: bytes, tests: bytes) -> bytes:
        if path.endswith(".rs"):
            return items.with_tests_of(source, tests)
        return manifests.with_settings_of(path, source, tests, _TEST_SETTINGS) if tests else source

    def without_added_tests(self, versions: list[tuple[bytes, bytes]]) -> list[bytes] | None:
        return items.without_added_tests(versions)

    def split_tests(self, content: bytes) -> tuple[bytes, bytes]:
        return items.split_tests(content)

    def blind_comparisons(self, source: Source, old: bytes) -> Iterable[range]:
        return items.narrowed_comparisons(source, old)
