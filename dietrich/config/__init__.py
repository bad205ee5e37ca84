from dietrich.config.settings import Settings
from dietrich.config.sources import FILE, load, of_flags, on_disk, own_folders, user_folder

__all__ = ["FILE", "Settings", "load", "of_flags", "on_disk", "own_folders", "user_folder"]
