"""Finds the files that a test command goes through: what it runs or loads, and what those run in turn."""

import posixpath
import re
from collections.abc import Iterable

from dietrich.git import Files
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.files import matcher
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS

MOST_CONFIGS = 200
_PATH = r"""["']?(?:\$[({]?\w+[)}]?/|\$\(dirname [^)]*\)"?/|<rootDir>/)?([\w./-]+)"""
_INTERPRETERS = "|".join(ecosystem.interpreter for ecosystem in ECOSYSTEMS if ecosystem.interpreter)
_BEFORE_A_PATH = (
    # The start of a command.
    r"(?m)(?:^|[;&|(])[ \t@+-]*(?:\w+=\S*\s+)*(?:(?:exec|env|time|then|do|if|source|include|\.)\s+)*",
    # An interpreter with its options.
    rf"(?<!\w)(?:{_INTERPRETERS})\s+(?:-[^m\s]\S*\s+)*",
    # An option that loads a file.
    r"(?:\s-[cprf]|--(?:require|import|loader|config|rcfile|env-file|file|test-reporter))[ =]",
)


def reached(files: Files, folder: str, command: str) -> set[str]:
    nearest = sorted(filter(paths.of_kind("runner_configs"), files.paths), key=lambda path: path.count("/"))
    configs = [
        (ecosystem, path, content)
        for path, content in files.texts(nearest[:MOST_CONFIGS]).items()
        for ecosystem in ECOSYSTEMS
        if matcher(ecosystem.files.runner_configs)(path)
    ]
    found: set[str] = set()
    for ecosystem, path, content in configs:
        words = re.findall(_PATH, " ".join(ecosystem.loaded_by(path, content)))
        found |= _existing(files, words, {folder, posixpath.dirname(path)})
    pending = {(command, folder)}  # Each is shell text, with the folder in which it runs.
    done: set[tuple[str, str]] = set()
    while pending := pending - done:
        script, place = pending.pop()
        done.add((script, place))
        new = _called(files, script[:100_000], {folder, place}) - found
        found |= new
        shell_scripts = files.texts([path for path in new if paths.language(path) in (None, "Shell")])
        pending |= {(content, posixpath.dirname(path)) for path, content in shell_scripts.items()}
        all_words = set(re.findall(r"[\w:-]+", script))
        for ecosystem, path, content in configs:
            pending |= {(text, posixpath.dirname(path)) for text in ecosystem.scripts_for(all_words, path, content)}
    return found


def text_of(files: Files, folder: str, command: str) -> str:
    """Return the command with all shell text that it may reach. In doubt it holds too much."""
    prefix = f"{folder}/" if folder else ""
    names = [prefix + name for name in paths.globs("manifests")]
    configs = files.texts([*names, *(path for path in files.paths.containing(".mk") if path.startswith(prefix))])
    found = {command: None}
    while True:
        script = "\n".join(found)
        words = {*re.findall(r"[\w:-]+", script), *re.findall(r"[\w./-]+", script)}
        more: list[str] = []
        for ecosystem in ECOSYSTEMS:
            for path, content in configs.items():
                more += ecosystem.may_reach(words, path, content)
        called = _called(files, script, {folder})
        more += files.texts([path for path in sorted(called) if _is_shell(files, path)]).values()
        if not set(more) - found.keys():
            return re.sub(r"""(?m)^[ \t@]*#.*|\becho +("[^"$`\n]*"|'[^'\n]*'|[\w .:-]+)""", "", script)
        found |= dict.fromkeys(more)


def called_by(files: Files, folder: str, step: str) -> list[tuple[str, str]]:
    """Return the shell text that one command runs directly, each after the path of the file that holds it."""
    words = set(re.findall(r"[\w:-]+", step))
    configs = _manifests(files, folder)
    found = [
        (path, script)
        for path, content in configs.items()
        for ecosystem in ECOSYSTEMS
        for script in ecosystem.scripts_for(words, path, content)
    ]
    shell_scripts = [path for path in sorted(_called(files, step, {folder})) if _is_shell(files, path)]
    return [*found, *files.texts(shell_scripts).items()]


def is_declared(files: Files, folder: str, command: str) -> bool:
    """Tell whether all that the command does is call a script or a target that a manifest in the folder has."""
    if not (call := re.fullmatch(r"(\w+)(?: run)? ([\w:-]+)", command)):
        return False
    configs = _manifests(files, folder)
    return any(
        list(ecosystem.scripts_for(set(call.groups()), path, content))
        for path, content in configs.items()
        for ecosystem in ECOSYSTEMS
    )


def ignoring_failures(files: Files, folder: str, step: str) -> str:
    """Return a command that runs the tests which a failure of this step hides, if an ecosystem knows one."""
    manifests = {posixpath.basename(path): content for path, content in _manifests(files, folder).items()}
    return next(filter(None, (ecosystem.ignoring_failures(step, manifests) for ecosystem in ECOSYSTEMS)), "")


def _manifests(files: Files, folder: str) -> dict[str, str]:
    """Return the text of each manifest in the folder, by its path."""
    return files.texts([posixpath.join(folder, name) for name in paths.globs("manifests")])


def _is_shell(files: Files, path: str) -> bool:
    return paths.language(path) == "Shell" or bool(re.match(r"#!.*sh\b", files.text(path)))


def _called(files: Files, script: str, folders: set[str]) -> set[str]:
    return _existing(files, [word for before in _BEFORE_A_PATH for word in re.findall(before + _PATH, script)], folders)


def _existing(files: Files, words: Iterable[str], folders: set[str]) -> set[str]:
    """Return the files that the words stand for, as paths or as names of modules, from any of the folders."""
    names = {*words, *(name for word in words for ecosystem in ECOSYSTEMS for name in ecosystem.module_files(word))}
    candidates = {posixpath.normpath(posixpath.join(folder, name)) for folder in folders for name in names}
    return {path for path in candidates if path in files.paths}
