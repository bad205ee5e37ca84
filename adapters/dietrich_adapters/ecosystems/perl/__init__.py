"""Perl, with prove, ExtUtils::MakeMaker and Module::Build. All three run their tests through TAP::Harness."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from dietrich_adapters.ecosystems import copies
from dietrich_adapters.ecosystems.ci import Action, CiFolder, CiSetup
from dietrich_adapters.ecosystems.files import FileKinds, TreeFiles
from dietrich_adapters.ecosystems.manifests import ManifestCheck
from dietrich_adapters.ecosystems.packages import Destination, Setup, UserCheckout
from dietrich_adapters.ecosystems.protocol import Command, Ecosystem, Language, Signs
from dietrich_adapters.ecosystems.reports.results import prepend

_PROBES = Path(__file__).with_name("probes")
_BUILDS = {"Build.PL": "perl Build.PL && ./Build && ./Build test", "Makefile.PL": "perl Makefile.PL && make test"}
_ONLY_IN_PERL = re.compile(r"\.(pm|pl|PL)$|^(cpanfile|dist\.ini|\.proverc)$|^t/\d\d[^/]*\.t$")


class Perl(Ecosystem):
    languages = {
        **dict.fromkeys(["pl", "pm"], Language("Perl")),
        "xs": Language("XS", compile_error="#error This file was compiled."),
    }
    other_sources = r"(^|/)x?t/.*\.t$"  # Elsewhere a `.t` file is more likely one of cram's.
    manifest_checks = (ManifestCheck("cpanfile.snapshot", {"cpanfile": ""}),)
    files = FileKinds(
        manifests="Makefile.PL Build.PL",
        package_lists="cpanfile dist.ini",
        lock_files="cpanfile.snapshot",
        uninstallable="cpanfile.snapshot",
        tests="{t,xt}/**.t",
        test_settings=".proverc testrules.yml",
        tooling="*.PL",
        generated="ppport.h",
        build_output="blib/ *.bs",
        litter="blib/ pm_to_blib MYMETA.json MYMETA.yml Makefile.old _build_params .prove",
        never_carried="blib/ pm_to_blib *.bs",
    )
    tools = {"test": "prove"}
    launcher = "carton exec (?:-- )?"
    programs = ("perl", "prove", "perltidy")
    one_test = {"prove": "prove -l FILE"}
    symptoms = {
        "missing-program": r"Can't locate (?:inc/|Module/Build|ExtUtils/)\S*\.pm in @INC",
        "missing-module": r"Can't locate (\S+)\.pm in @INC",
        "no-tests": "Result: NOTESTS",
        "broken-code": r"syntax error at |had compilation errors|Compilation failed in require",
    }
    toolchains = "perl5 .plenv"
    runners = {"prove": True}
    selects_files = True
    names_rows_alike = False
    interpreter = "perl"
    signs = Signs(runner=r"\bHARNESS_ACTIVE\b|\bTEST2?_ACTIVE\b|\$INC\{.Test")

    def commands(self, files: Collection[str], manifests: Mapping[str, str]) -> Iterator[Command]:
        """Where there is XS, only a build will do: without one, Perl would load an installed library of that name."""
        yield from (Command("test", line, name) for name, line in _BUILDS.items() if name in files)

    def ci_setup(self, folder: CiFolder) -> CiSetup:
        action = Action("shogo82148/actions-setup-perl@v1", {"perl-version": "5"})
        has_list = any(name in folder.files for name in ("cpanfile", *_BUILDS))
        installs = folder.unless_done(r"\b(cpanm|cpm|carton)\b", "cpanm --notest --installdeps .") if has_list else []
        return CiSetup(action, "perl:5", {"cpanm": "cpanminus build-essential"}, installs)

    def default_commands(self, files: Collection[str], tests: list[str]) -> list[str]:
        has_tests = any(path.startswith("t/") and path.endswith(".t") for path in tests)
        if not has_tests or not any(map(_ONLY_IN_PERL.search, files)) or any(path.endswith(".xs") for path in files):
            return []
        return [*(["carton exec prove -lr t"] if "cpanfile.snapshot" in files else []), "prove -lr t"]

    def includes(self, subfolder: str, manifests: Mapping[str, str]) -> bool:
        """MakeMaker builds and tests each folder right below it that has a Makefile.PL."""
        return "/" not in subfolder and "NORECURS" not in manifests.get("Makefile.PL", "NORECURS")

    def package_folders(self, user: UserCheckout, words: list[str]) -> list[Path]:
        return copies.folders(user, _local_libraries(user, user.files))

    def prepare(self, destination: Destination) -> Setup:
        return copies.plan(destination, _local_libraries(destination.user, destination.new), ["PERL5LIB", "PERLLIB"])

    def instrument(self, env: dict[str, str], reports: Path) -> None:
        env["HARNESS_SUBCLASS"] = "DietrichHarness"
        env["PERL_MM_USE_DEFAULT"] = "1"
        prepend(env, "PERL5LIB", str(_PROBES), os.pathsep)
        if " " not in str(_PROBES):  # A script may replace PERL5LIB, but PERL5OPT is split at spaces.
            prepend(env, "PERL5OPT", f"-I{_PROBES}", " ")


def _local_libraries(user: UserCheckout, files: TreeFiles) -> list[str]:
    """Carton and cpm install into `local`, beside the cpanfile."""
    places = [posixpath.join(posixpath.dirname(path), "local") for path in files.named("cpanfile")]
    return list(copies.installed(user, places))
