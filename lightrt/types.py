"""`import lightrt.types` gives the module that `lightrt.types` is."""

import sys

from lightrt.language import types
from lightrt.language.types import *  # noqa: F403 (for type checkers)

sys.modules[__name__] = types
