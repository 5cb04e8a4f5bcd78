"""Only for pickles of release 0.1.0, which name this module. The code is in dispatch/pickling.py."""

from lightrt.runtime.dispatch.pickling import _unload_contents, _unload_shell

__all__ = ["_unload_contents", "_unload_shell"]
