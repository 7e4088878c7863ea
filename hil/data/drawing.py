"""A model's input as a picture."""

import io

import numpy as np
from PIL import Image, ImageDraw

from hil.data.pictures import layout_of
from hil.models.model import Model

_CURVE_SIZE = 96
_MAX_CURVES = 6
_CURVE_COLOURS = ("#56b4e9", "#e69f00", "#009e73", "#f0e442", "#cc79a7", "#d55e00")


def draw_input(model: Model, content: bytes) -> Image.Image:
    """Draw an input. 8-bit values are not rescaled, so a wrong offset or channel order shows."""
    tensor = model.inputs[0]
    values = np.nan_to_num(tensor.view(content[: tensor.nbytes]).astype(np.float64))
    if tensor.type in ("int8", "uint8"):
        levels = values + 128 * (tensor.type == "int8")
    else:
        levels = 255 * (values - values.min()) / (np.ptp(values) or 1)
    layout = layout_of(tensor)
    if layout and layout.width > _MAX_CURVES:
        if layout.channels_first:
            levels = np.moveaxis(levels.reshape(tensor.extents), 0, -1)
        return Image.fromarray(levels.reshape(layout[:3]).squeeze().astype(np.uint8))
    picture = Image.new("RGB", (_CURVE_SIZE, _CURVE_SIZE))
    curves = levels.reshape(-1, layout.width if layout else 1).T
    for curve, colour in zip(curves, _CURVE_COLOURS, strict=False):
        heights = (1 - np.resize(curve, max(len(curve), 2)) / 255) * (_CURVE_SIZE - 1)
        points = np.column_stack([np.linspace(0, _CURVE_SIZE - 1, len(heights)), heights])
        ImageDraw.Draw(picture).line(points.ravel().tolist(), colour)
    return picture


def png(picture: Image.Image) -> bytes:
    picture.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()
