"""The forges: one protocol, one HTTP layer, and one file a forge. A forge knows only comments."""

from importlib import import_module

from dietrich_adapters.forges.protocol import Forge


def connect(name: str, api: str, repository: str, token: str | None) -> Forge:
    forge: Forge = getattr(import_module(f"{__name__}.{name}"), name.capitalize())(api.rstrip("/"), repository, token)
    return forge
