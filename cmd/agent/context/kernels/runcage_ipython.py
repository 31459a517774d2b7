"""An IPython shell on the cells' own variables. It gives them IPython's syntax, magics and display functions."""
from __future__ import annotations

import os
import subprocess
import sys
from typing import Any

from IPython.core.displaypub import DisplayPublisher
from IPython.core.formatters import DisplayFormatter
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import runcage_display
import runcage_wire


class Publisher(DisplayPublisher):
    def publish(self, data: runcage_display.Bundle, *_: object, **__: object) -> None:
        runcage_display.publish(data)

    def clear_output(self, wait: bool = False) -> None:
        """What has been sent to the client cannot be taken back."""


class Formatter(DisplayFormatter):
    def format(self, obj: object, *_: object, **__: object) -> tuple[runcage_display.Bundle, dict[str, Any]]:
        return runcage_display.describe(obj), {}


class Shell(InteractiveShell):
    def init_display_formatter(self) -> None:
        self.display_formatter = Formatter(parent=self)

    def init_virtualenv(self) -> None:
        """Loading IPython must not change where modules are found."""

    def system(self, cmd: str) -> None:
        """IPython's own would hide an interrupt, or run the command on a terminal."""
        shell = "/bin/bash" if os.path.exists("/bin/bash") else None
        self.user_ns["_exit_code"] = subprocess.call(self.var_expand(cmd, depth=1), shell=True, executable=shell)

    def showtraceback(self, *arguments: Any, **options: Any) -> None:
        """Magics such as `%%time` and `%run` call this with what they have caught, which has to fail the cell."""
        error = sys.exc_info()[1]
        if error:
            raise error
        super().showtraceback(*arguments, **options)

    showsyntaxerror = showtraceback

    def enable_gui(self, gui: str | None = None) -> None:
        """There is no screen."""

    def enable_matplotlib(self, gui: str | None = None) -> tuple[None, str]:
        """Figures are results with or without `%matplotlib inline`."""
        return None, "inline"


def start() -> None:
    config = Config()
    config.HistoryManager.enabled = False
    config.InteractiveShell.colors = "NoColor"
    main = sys.modules["__main__"]
    variables = dict(vars(main))
    Shell.instance(config=config, user_module=main, ipython_dir=runcage_wire.DIRECTORY, display_pub_class=Publisher)

    # IPython has set names of its own. An earlier cell may have had a use for In or Out, and its exit is a terminal's.
    for name in ("exit", "quit"):
        del vars(main)[name]
    vars(main).update(variables)


def translate(code: str) -> str:
    return str(Shell.instance().transform_cell(code))
