"""Java, Kotlin and Scala, with Maven and Gradle. Both fetch their own dependencies and write JUnit XML."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from html.entities import name2codepoint
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from dietrich_adapters.ecosystems.ci import Action, CiFolder, CiSetup
from dietrich_adapters.ecosystems.code.syntax import Parser, Syntax
from dietrich_adapters.ecosystems.files import FileKinds, is_below
from dietrich_adapters.ecosystems.protocol import Command, Ecosystem, Language
from dietrich_adapters.ecosystems.reports.results import prepend

_BUILD_SCRIPTS = "pom.xml build.gradle build.gradle.kts"
_GRADLE_SETTINGS = ("settings.gradle", "settings.gradle.kts")
_GRADLE_DEPENDENCIES = re.compile(rb"(?ms)^dependencies \{.*?^\}")
_JAVA_VERSION = re.compile(
    r"(?:<(?:java\.version|(?:maven\.compiler\.)?(?:release|source))>|JavaLanguageVersion\.of\(|jvmToolchain\(|VERSION_)(\d+)"
)
_JAVAC = Parser(
    'javac -J-Duser.language=en -encoding UTF-8 -proc:none -d "${FILE%/*}" '
    '-XDshould-stop.ifError=PARSE -XDshould-stop.ifNoError=PARSE "$FILE"',
    r"\A(?!(?s:.*)(preview feature|not supported in|unmappable))(?s:.*?)FILE:(?P<line>\d+): error: (?P<message>.*)",
)
_TEST_SECTION = re.compile(r"(\{.*\})?(build|profiles|modules)")
_TEST_PROPERTY = re.compile(r"(?i)(\{.*\})?[\w.]*(skip|test|surefire|groups)[\w.]*(?<!version)")


def _programs(tool: str, files: Collection[str]) -> list[str]:
    """The project's own wrapper comes first."""
    return [f"./{tool}w", tool] if f"{tool}w" in files else [tool]


class Jvm(Ecosystem):
    downloads = r"\b(mvnw?|gradlew?)\s"
    languages = {
        "java": Language(
            "Java", Syntax("tree_sitter_java", arms="switch_block_statement_group|switch_rule"), parser=_JAVAC
        ),
        "kt": Language("Kotlin", Syntax("tree_sitter_kotlin", arms="when_entry")),
        "scala": Language("Scala", Syntax("tree_sitter_scala", arms="case_clause")),
    }
    files = FileKinds(
        manifests=" ".join([_BUILD_SCRIPTS, *_GRADLE_SETTINGS]),
        tests="*{Test,Tests,IT,Spec}.{java,kt,scala}",
        test_settings="settings.gradle{,.kts} gradle.properties mvnw gradlew .mvn/",
        mixed=_BUILD_SCRIPTS,
        build_output="target/{classes,test-classes,surefire-reports}/ build/classes/ *.class",
        litter=".gradle/",
    )
    tools = {"test": r"(\./)?mvnw? .*(test|verify)|(\./)?gradlew? (test|check)"}
    task_runners = r"\bgradlew? .*--fail-fast"
    programs = ("java", "javac", "mvn", "./mvnw", "gradle", "./gradlew")
    one_test = {
        "mvnw": "./mvnw test -Dtest=CLASS#METHOD",
        "mvn": "mvn test -Dtest=CLASS#METHOD",
        "gradlew": "./gradlew test --tests CLASS.METHOD",
        "gradle": "gradle test --tests CLASS.METHOD",
    }
    symptoms = {
        "broken-code": "COMPILATION ERROR|Compilation (?:failed|error)",
        "network": "(?:using|in) offline mode|Could not (?:resolve|transfer)",
    }
    toolchains = ".sdkman .jdks .m2 .gradle"
    registry_settings = ".m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties"

    def commands(self, files: Collection[str], manifests: Mapping[str, str]) -> Iterator[Command]:
        if "pom.xml" in files:
            for program in _programs("mvn", files):
                yield Command("test", f"{program} -B test", "pom.xml")
        # A build of several projects may have only its settings at the top.
        scripts = [name for name in ("build.gradle", "build.gradle.kts", *_GRADLE_SETTINGS) if name in files]
        if scripts:
            for program in _programs("gradle", files):
                yield Command("test", f"{program} test --continue --no-build-cache --no-daemon", scripts[0])

    def ci_setup(self, folder: CiFolder) -> CiSetup:
        """The version is the oldest long-term one that can build the project. Maven 3.9 and Gradle 9 run on 17."""
        scripts = "".join(map(folder.text, _BUILD_SCRIPTS.split()))
        wanted = max(map(int, _JAVA_VERSION.findall(scripts)), default=17)
        lasting = next((release for release in (17, 21, 25) if release >= wanted), wanted)
        version = folder.pinned_version("java", ".java-version").removeprefix("1.").partition(".")[0] or str(lasting)
        action = Action("actions/setup-java@v4", {"distribution": "temurin", "java-version": version})
        if "pom.xml" in folder.files:
            return CiSetup(action, f"maven:3-eclipse-temurin-{version}", {"mvn": "maven default-jdk-headless"})
        return CiSetup(action, f"gradle:jdk{version}", {"javac": "default-jdk-headless"})

    def includes(self, subfolder: str, manifests: Mapping[str, str]) -> bool:
        """A Maven module may list further modules. Gradle's settings are a program, which may include any folder."""
        modules = re.findall(r"<(?:module|subproject)>\s*([^<\s]+)", manifests.get("pom.xml", ""))
        if any(is_below(subfolder, posixpath.normpath(module.removesuffix("pom.xml"))) for module in modules):
            return True
        settings = "".join(manifests.get(name, "") for name in _GRADLE_SETTINGS)
        separate = map(posixpath.normpath, re.findall(r"includeBuild[( ]+[\"']([^\"']+)", settings))
        if any(is_below(subfolder, folder) for folder in separate):
            return False
        return subfolder == "buildSrc" or bool(re.search(r"\binclude\b", settings))

    def use_cache(self, env: dict[str, str], cache: Path, network: bool) -> None:
        """Gradle, and Maven since 3.9, can also read the user's downloads. Java ignores HOME and TMPDIR."""
        users = Path(env.get("GRADLE_USER_HOME") or Path.home() / ".gradle", "caches")
        if (users / "modules-2").is_dir():
            env.setdefault("GRADLE_RO_DEP_CACHE", str(users))
        env["GRADLE_USER_HOME"] = str(cache / "gradle")
        properties = {
            "java.io.tmpdir": env["TMPDIR"],
            "user.home": env["HOME"],
            "maven.repo.local": cache / "maven",
            "maven.repo.local.tail": Path.home() / ".m2/repository",
        }
        options = [f'"-D{name}={value}"' for name, value in properties.items()]
        env["JAVA_TOOL_OPTIONS"] = " ".join([env.get("JAVA_TOOL_OPTIONS", ""), *options]).strip()

    def instrument(self, env: dict[str, str], reports: Path) -> None:
        """Up to version 2, Surefire would report only the test's own frames, and not where the project crashed."""
        prepend(env, "MAVEN_OPTS", "-DtrimStackTrace=false", " ")
        prepend(env, "GRADLE_OPTS", "-Dorg.gradle.continue=true", " ")

    def ignoring_failures(self, step: str, manifests: Mapping[str, str]) -> str:
        """Maven tests no module that depends on one with a failing test, even with `--fail-at-end`."""
        has_modules = re.search("<(module|subproject)>", manifests.get("pom.xml", ""))
        return f"{step} -Dmaven.test.failure.ignore=true" if has_modules and re.search(r"\bmvnw?\s", step) else ""

    def with_tests_of(self, path: str, source: bytes, tests: bytes) -> bytes:
        if not tests:
            return source
        if path.endswith(".xml"):
            return _pom_with_tests_of(source, tests)
        # A Gradle script is a program, so all of it counts as test settings but for the dependencies.
        script = _GRADLE_DEPENDENCIES.sub(b"", tests)
        if script == _GRADLE_DEPENDENCIES.sub(b"", source):
            return source
        return b"\n".join([script, *_GRADLE_DEPENDENCIES.findall(source)])


def _pom_with_tests_of(source: bytes, tests: bytes) -> bytes:
    try:
        ours = ElementTree.fromstring(_with_numeric_entities(source))
        theirs = ElementTree.fromstring(_with_numeric_entities(tests))
    except (ElementTree.ParseError, ValueError, LookupError):
        return tests  # Maven may read more than this parser, so the whole file counts as test settings.
    namespace = ours.tag.removesuffix("project")
    ElementTree.register_namespace("", namespace.strip("{}"))
    if ours.find("{*}properties") is None:
        ElementTree.SubElement(ours, f"{namespace}properties")
    before = ElementTree.tostring(ours)
    _replace_children(ours, theirs, _TEST_SECTION)
    _replace_children(ours.findall("{*}properties")[0], theirs.find("{*}properties"), _TEST_PROPERTY)
    after = ElementTree.tostring(ours)
    return source if after == before else after


def _with_numeric_entities(pom: bytes) -> bytes:
    """Maven also knows HTML's entities, such as `&oslash;`."""
    return re.sub(rb"&(?!apos;)(\w+);", lambda name: b"&#%d;" % name2codepoint[name[1].decode()], pom)


def _replace_children(ours: Element, theirs: Element | None, tags: re.Pattern[str]) -> None:
    """Give `ours` the children of `theirs` that have these tags, unless they are the same but for their layout."""

    def contents(children: list[Element]) -> list[object]:
        elements = [element for child in children for element in child.iter()]
        return [(element.tag, element.attrib, (element.text or "").strip(), len(element)) for element in elements]

    old = [child for child in ours if tags.fullmatch(child.tag)]
    new = [] if theirs is None else [child for child in theirs if tags.fullmatch(child.tag)]
    if contents(old) != contents(new):
        ours[:] = [*(child for child in ours if child not in old), *new]
