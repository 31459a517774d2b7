"""Finds the forms in which a value can be shown, by Jupyter's conventions, and sends them as a result."""
from __future__ import annotations

import binascii
import io
import sys
from typing import Any, Callable, Dict

import runcage_wire as wire

Bundle = Dict[str, Any]

TABLE = "application/vnd.runcage.table"
CHART = "application/vnd.runcage.chart"
OMITTED = "application/vnd.runcage.omitted"

# A larger table or chart comes without its values, since the whole result would otherwise be refused for its size.
MAX_VALUES = 200_000


def encode_image(content: bytes | str) -> bytes:
    """Jupyter allows base64 here, in which the warden would not find a secret."""
    return wire.encode_binary(binascii.a2b_base64(content) if isinstance(content, str) else bytes(content))


# For each media type: its field's code, the method that gives it, and its encoding.
FORMATS: dict[str, tuple[str, str, Callable[[Any], bytes]]] = {
    "text/plain": ("a", "", wire.encode_text),
    "text/html": ("b", "_repr_html_", wire.encode_text),
    "text/markdown": ("c", "_repr_markdown_", wire.encode_text),
    "image/svg+xml": ("d", "_repr_svg_", wire.encode_text),
    "text/latex": ("e", "_repr_latex_", wire.encode_text),
    "application/javascript": ("f", "_repr_javascript_", wire.encode_text),
    "image/png": ("g", "_repr_png_", encode_image),
    "image/jpeg": ("h", "_repr_jpeg_", encode_image),
    "application/pdf": ("i", "_repr_pdf_", encode_image),
    "application/json": ("j", "_repr_json_", wire.encode_json),
    TABLE: ("k", "", wire.encode_json),
    CHART: ("l", "", wire.encode_json),
}
EXTRA_CODE = "m"


def is_a(value: object, module: str, name: str) -> bool:
    """Like isinstance, without importing a library that the cells have not."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def warn(value: object, form: str, error: Exception) -> None:
    print(f"runcage: the {type(value).__name__} cannot be shown as {form}: {error!r}", file=sys.stderr)


def call_method(value: object, name: str, **arguments: None) -> Any:
    """The method is looked up on the class, since a mock or a proxy claims to have every attribute."""
    if not hasattr(type(value), name):
        return None
    try:
        shown = getattr(value, name)(**arguments)
    except NotImplementedError:
        return None
    except Exception as error:
        warn(value, name, error)
        return None
    has_metadata = isinstance(shown, tuple) and len(shown) == 2
    return shown[0] if has_metadata else shown


def to_plain(value: Any) -> Any:
    """One of a table's values, as something that JSON can hold."""
    if isinstance(value, (list, tuple)):
        return [to_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if value is None or isinstance(value, (str, int, float)):
        return value
    if type(value).__name__ in ("NaTType", "NAType"):
        return None
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if is_a(value, "numpy", "generic") or is_a(value, "numpy", "ndarray"):
        listed = value.tolist()
        return str(value) if type(listed) is type(value) else to_plain(listed)
    return str(value)


def describe_table(table: Any) -> Bundle:
    if table.size > MAX_VALUES:
        return {OMITTED: f"data: the table has more than {MAX_VALUES} values"}
    columns: dict[str, Any] = {}
    for index, (name, column) in enumerate(table.items()):
        columns[f"{name}.{index}" if str(name) in columns else str(name)] = to_plain(column.tolist())
    return {TABLE: columns}


def describe_picture(picture: Any) -> Bundle:
    kind = "jpeg" if picture.format == "JPEG" else "png"
    if kind == "png" and picture.mode not in ("1", "L", "LA", "I;16", "P", "RGB", "RGBA"):
        picture = picture.convert("RGBA")
    content = io.BytesIO()
    picture.save(content, kind)
    return {f"image/{kind}": content.getvalue()}


def is_json(value: object) -> bool:
    try:
        return isinstance(value, (list, dict)) and len(value) <= MAX_VALUES and len(wire.encode_json(value)) < 4 << 20
    except (TypeError, RecursionError):
        return False


def describe(value: Any) -> Bundle:
    """All forms of the value, by media type. It is empty for a value that has displayed itself."""
    if hasattr(type(value), "_ipython_display_"):
        value._ipython_display_()
        return {}
    bundle: Bundle = {"text/plain": repr(value)[1:-1] if type(value) is str else repr(value)}
    if is_a(value, "matplotlib.figure", "Figure"):
        import runcage_figures

        return {**bundle, **runcage_figures.describe(value)}
    if is_a(value, "PIL.Image", "Image"):
        return {**bundle, **describe_picture(value)}
    if is_a(value, "pandas", "DataFrame"):
        bundle.update(describe_table(value))
    if is_json(value):
        bundle["application/json"] = value
    for media_type, (_, method, _) in FORMATS.items():
        content = call_method(value, method)
        if content is not None:
            bundle[media_type] = content
    return {**bundle, **(call_method(value, "_repr_mimebundle_", include=None, exclude=None) or {})}


def publish(bundle: Bundle, is_main: bool = False) -> None:
    fields = [("M" if is_main else "D", b"")]
    extra = {}
    for media_type, content in bundle.items():
        if media_type in FORMATS:
            code, _, encode = FORMATS[media_type]
            try:
                fields.append((code, encode(content)))
            except (AttributeError, TypeError, ValueError) as error:
                warn(content, media_type, error)
        elif isinstance(content, bytes):
            extra[media_type] = binascii.b2a_base64(content, newline=False).decode()
        else:
            extra[media_type] = to_plain(content)
    if extra:
        fields.append((EXTRA_CODE, wire.encode_json(extra)))
    if bundle:
        wire.send_fields(fields)


def display(*values: object, raw: bool = False, **_: object) -> None:
    """Shows each value as a result of the cell. With `raw`, each is a dict of forms by media type."""
    for value in values:
        publish(value if raw and isinstance(value, dict) else describe(value))
