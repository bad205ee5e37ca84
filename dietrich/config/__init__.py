from dietrich.config.settings import Settings
from dietrich.config.sources import FILE, checked, load, on_disk, user_folder

__all__ = ["FILE", "Settings", "checked", "load", "on_disk", "user_folder"]
