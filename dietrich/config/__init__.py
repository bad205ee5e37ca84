from dietrich.config.sources import FILE, load, of_flags, on_disk, own_folders, user_folder
from dietrich.model.settings import Settings

__all__ = ["FILE", "Settings", "load", "of_flags", "on_disk", "own_folders", "user_folder"]
