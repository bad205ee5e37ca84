"""Finds the subprojects that a change can reach, by the names that their manifests hold."""

import posixpath
import re
from collections import defaultdict

from dietrich.git.listing import with_folders
from dietrich.suites.survey import Survey
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.files import name_of

_OWN_NAME = re.compile(r"""(?m)(?:^module |\bname["']?\s*[=:]\s*["'])([\w@./-]+)""")


def reached(survey: Survey, changed: list[str]) -> set[str]:
    """Return the folders that hold a changed file, those whose manifests name one of these, and so on."""
    manifests: dict[str, str] = defaultdict(str)
    for path, content in survey.tree.texts(paths.manifests_in(survey.tree)).items():
        manifests[posixpath.dirname(path)] += f"{content}\n".lower().replace("_", "-")
    folders = {*manifests, *(part.folder for part in survey.subprojects)}
    new = folders & {place for path in changed if not paths.is_prose(path) for place in ("", *with_folders(path))}
    found = set(new)
    while words := {word for folder in new if folder for word in _names(folder, manifests.get(folder, ""))}:
        mention = re.compile(rf"(?<![\w-])({'|'.join(map(re.escape, words))})(?![\w-])")
        new = {folder for folder, content in manifests.items() if mention.search(content)} - found
        found |= new
    return found


def _names(folder: str, manifest: str) -> list[str]:
    return [name_of(folder).lower().replace("_", "-"), *_OWN_NAME.findall(manifest)[:1]]
