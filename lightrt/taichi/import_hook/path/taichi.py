"""What `import taichi` finds in a new process whose parent called `install`. It puts the dialect in its own place."""

import sys

from lightrt.taichi import install

if __name__ == "taichi":
    del sys.modules[__name__]
    install()
