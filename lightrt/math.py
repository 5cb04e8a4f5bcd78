"""`import lightrt.math` gives the module that `lightrt.math` is."""

import sys

from lightrt.language import math
from lightrt.language.math import *  # noqa: F403 (for type checkers)

sys.modules[__name__] = math
