"""The folders that hold the user's own settings, SOUL.md and memory."""

import shlex
from pathlib import Path

from platformdirs import user_config_path

from dietrich.base.errors import UsageError, nearest


def user_folder() -> Path:
    return user_config_path("dietrich")


def own_folders(profile: str | None) -> list[Path]:
    """Return the profile's folder, if there is a profile, and then the user's. The first inherits from the second."""
    if not profile:
        return [user_folder()]
    folder = user_folder() / "profiles" / profile
    if not folder.is_dir():
        known = [sibling.name for sibling in folder.parent.glob("*")]
        remedy = nearest(profile, known, f"Make it with `mkdir -p {shlex.quote(str(folder))}`.")
        raise UsageError(f"There is no profile `{profile}`.", remedy)
    return [folder, user_folder()]
