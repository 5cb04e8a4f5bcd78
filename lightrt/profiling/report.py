"""The ways to look at a report."""

import json
import sys
from typing import Any, TextIO

from lightrt.profiling.drawing.page import Page


class Report:
    """Text, data and HTML from one description. The renderers are imported on first use."""

    __slots__ = ()

    def _page(self) -> Page:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """Plain data, which JSON can hold."""
        raise NotImplementedError

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)

    def to_html(self) -> str:
        """A fragment that needs no script or style sheet."""
        from lightrt.profiling.drawing import markup

        return markup.render(self._page())

    def show(self, file: TextIO | None = None) -> None:
        """Print it: with colour and bars on a terminal, and as plain text anywhere else."""
        from lightrt.profiling.drawing import terminal

        terminal.show(self._page(), file)

    def __str__(self) -> str:
        from lightrt.profiling.drawing import terminal

        return terminal.plain_text(self._page(), sys.stdout)

    def _repr_html_(self) -> str:
        return self.to_html()

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(str(self))
