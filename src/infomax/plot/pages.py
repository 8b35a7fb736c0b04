"""What the HTML pages share: embedded figures, and templates that escape their text."""

import base64
import io
import warnings
from collections.abc import Mapping
from typing import Any

import jinja2
import matplotlib as mpl
from matplotlib.figure import Figure

from infomax.core.aliases import FilePath
from infomax.core.messages import listed, percent
from infomax.io.atomic import replacing


def embedded(figure: Figure) -> str:
    """SVG whose labels stay text, so that the browser draws any script with its own fonts."""
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "infomax", "text.parse_math": False}
    image = io.BytesIO()
    with mpl.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(image, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
    return base64.b64encode(image.getvalue()).decode()


def render(template: str, /, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("infomax.plot"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(percent=percent, listed=listed)
    return environment.get_template(template).render(values)


def write_html(
    path: FilePath, template: str, figures: Mapping[str, Figure], /, **values: Any
) -> None:
    images = {name: embedded(figure) for name, figure in figures.items()}
    page = render(template, figures=images, **values)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
