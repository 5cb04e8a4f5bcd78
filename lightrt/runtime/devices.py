"""Only for pickles of release 0.1.0, which name this module. The code is in data/devices.py."""

from lightrt.runtime.data.devices import Arch

__all__ = ["Arch"]
