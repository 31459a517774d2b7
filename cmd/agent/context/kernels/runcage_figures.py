"""A back end for matplotlib, whose figures become results."""
from __future__ import annotations

import io
from typing import Any

from matplotlib._pylab_helpers import Gcf
from matplotlib.backend_bases import FigureManagerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg

import runcage_charts
import runcage_display


class FigureManager(FigureManagerBase):
    def show(self) -> None:
        runcage_display.display(self.canvas.figure)


class FigureCanvas(FigureCanvasAgg):
    manager_class = FigureManager


def describe(figure: Any) -> runcage_display.Bundle:
    """Closes the figure, so that it is not shown again when the cell ends."""
    Gcf.destroy_fig(figure)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", bbox_inches="tight")
    bundle: runcage_display.Bundle = {"image/png": picture.getvalue()}
    try:
        bundle[runcage_display.CHART] = runcage_charts.describe(figure)
    except Exception as error:
        bundle[runcage_display.OMITTED] = f"chart: {error}"
    return bundle


def show(*_: object, **__: object) -> None:
    """Shows and closes all open figures that have anything in them. This is what `plt.show()` calls."""
    try:
        for manager in sorted(Gcf.get_all_fig_managers(), key=lambda manager: int(manager.num)):
            if len(manager.canvas.figure.get_children()) > 1:
                runcage_display.display(manager.canvas.figure)
    finally:
        Gcf.destroy_all()
