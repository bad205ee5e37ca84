"""Finds the project's folder in the repository."""

from dietrich.git import Repo
from dietrich.model.reserved import SETTINGS_FILE
from dietrich_adapters.ecosystems import paths


def project_folder(repo: Repo) -> str:
    """Return the nearest folder with Dietrich's settings. Without any, the top is preferred if it has a manifest."""

    def has(folder: str, names: list[str]) -> bool:
        return any((repo.root / folder / name).is_file() for name in names)

    parts = repo.prefix.split("/") if repo.prefix else []
    upwards = ["/".join(parts[:depth]) for depth in range(len(parts), 0, -1)]
    with_settings = [folder for folder in [*upwards, ""] if has(folder, [SETTINGS_FILE])]
    with_manifest = [folder for folder in ["", *upwards] if has(folder, paths.globs("manifests"))]
    return next(iter(with_settings or with_manifest), "")
