from dietrich.config.settings import Settings
from dietrich.config.sources import FILE, checked, load, on_disk, own_folders, user_folder

__all__ = ["FILE", "Settings", "checked", "load", "on_disk", "own_folders", "user_folder"]
