from dietrich.config.settings import Settings
from dietrich.config.sources import FILE, load, on_disk, user_folder

__all__ = ["FILE", "Settings", "load", "on_disk", "user_folder"]
