"""Optional dependencies."""

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs the {extra} extra, which is not installed. Run: {_install_command(extra)}"
        ) from error


def _install_command(extra: str) -> str:
    """It names the extra's own packages, so it works wherever infomax came from."""
    from importlib.metadata import requires

    entries = (entry.partition(";") for entry in requires("infomax") or ())
    wanted = (name for name, _, marker in entries if f"'{extra}'" in marker.replace('"', "'"))
    return "pip install " + " ".join(f'"{name.strip()}"' for name in wanted)
