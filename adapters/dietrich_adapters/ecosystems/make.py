"""make, which projects in any language use to start their tools."""

import re
from collections.abc import Collection, Iterator, Mapping

from dietrich_adapters.ecosystems.ci import CiFolder, CiSetup
from dietrich_adapters.ecosystems.files import FileKinds, matcher
from dietrich_adapters.ecosystems.protocol import SCRIPT_NAMES, Command, Ecosystem

MAKEFILES = "GNUmakefile makefile Makefile"
_RULE = re.compile(r"(?m)^([\w -]+):(?!=)(.*)((?:\n\t.*)*)")
_RULE_OR_VARIABLE = re.compile(r"(?m)^([^\s#:=][^\n#:=]*)[:=]+(.*(?:\n+\t.*)*)")


class Make(Ecosystem):
    files = FileKinds(manifests=MAKEFILES, test_settings=f"{MAKEFILES} *.mk", runner_configs=MAKEFILES)
    tools = {"test": "make test"}
    other_test_calls = r"(just|task|make) (\w+=\S* )*\S*(test|check|cov)\S*"
    task_runners = r"^(\w+=\S* )*(just|task)(?=\s|$)"
    programs = ("make",)
    symptoms = {"missing-program": r"(?m)No rule to make target|\] Error 127|^make: \S+ No such file"}

    def commands(self, files: Collection[str], manifests: Mapping[str, str]) -> Iterator[Command]:
        for name in MAKEFILES.split():
            targets = {target for rule in _RULE.finditer(manifests.get(name, "")) for target in rule[1].split()}
            for kind, usual in SCRIPT_NAMES.items():
                if target := next((usual_name for usual_name in usual if usual_name in targets), None):
                    yield Command(kind, f"make {target}", name)

    def ci_setup(self, folder: CiFolder) -> CiSetup:
        return CiSetup(debian={"make": "build-essential"})

    def includes(self, subfolder: str, manifests: Mapping[str, str]) -> bool:
        """The Makefile of a subfolder is a part of the build if the one above it names that folder."""
        names = re.compile(rf"(?<![\w./-])(\./)?{re.escape(subfolder.partition('/')[0])}(?![\w.-])")
        return any(names.search(manifests.get(name, "")) for name in MAKEFILES.split())

    def scripts_for(self, words: set[str], path: str, config: str) -> Iterator[str]:
        if words & {"make", "MAKE"}:
            for targets, prerequisites, recipe in _RULE.findall(config):
                if words.intersection(targets.split()):
                    yield f"make {prerequisites}\n{recipe}"

    def may_reach(self, words: set[str], path: str, config: str) -> Iterator[str]:
        if words & {"make", "MAKE"} and matcher(self.files.test_settings)(path):
            for names, rest in _RULE_OR_VARIABLE.findall(config.replace("\\\n", " ")):
                if words.intersection(re.findall(r"[\w./-]+", names)):
                    yield re.sub(r"(?m)(^|\s)#.*", "", rest)
