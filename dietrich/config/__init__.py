from dietrich.config.sources import load, of_flags, on_disk, own_folders, user_folder

__all__ = ["load", "of_flags", "on_disk", "own_folders", "user_folder"]
