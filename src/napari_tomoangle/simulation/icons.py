"""Real icons as binary objects, from the Material Design Icons 7 and Font Awesome 6 fonts (the "train" extra)."""

import zlib
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Split = Literal["training", "validation", "test", "unseen font"]
FOLDS = 10
OVERSAMPLING = 4


@dataclass(frozen=True)
class Icon:
    """family: shared by near-twins, such as "bell", "bell_off" and "bell_outline" in any font."""

    font_file: str
    character: str
    family: str

    @property
    def fold(self) -> int:
        return zlib.crc32(self.family.encode()) % FOLDS


@cache
def _fonts() -> list[list[Icon]]:
    try:
        from fonticon_fa6 import FA6B, FA6R, FA6S
        from fonticon_mdi7 import MDI7
    except ImportError as error:
        raise ValueError("The icon fonts are missing: pip install 'napari-tomoangle[train]'.") from error
    fonts = []
    for font in (MDI7, FA6S, FA6R, FA6B):
        names = {
            getattr(font, name).rpartition(".")[2]: name
            for name in sorted(vars(font), reverse=True)
            if name[:2] != "__"
        }
        fonts.append(
            [Icon(font.__font_file__, character, name.strip("_").split("_")[0]) for character, name in names.items()]
        )
    return fonts


def icons(split: Split, test_fold: int = 0) -> list[Icon]:
    """One tenth of the families is for tests and the next for validation. No training sees the brands font."""
    *fonts, brands = _fonts()
    known = [icon for font in fonts for icon in font]
    if split == "unseen font":
        families = {icon.family for icon in known}
        return [icon for icon in brands if icon.family not in families]
    held_out = {test_fold: "test", (test_fold + 1) % FOLDS: "validation"}
    return [icon for icon in known if held_out.get(icon.fold, "training") == split]


def render_icon(icon: Icon, rng: np.random.Generator, size: int = 64) -> np.ndarray:
    """``(size, size)`` bool: the icon at a random rotation, reaching 80 to 100 % of the way to the edge."""
    side = OVERSAMPLING * size
    canvas = Image.new("L", (2 * side, 2 * side))
    font = ImageFont.truetype(icon.font_file, side)
    ImageDraw.Draw(canvas).text((side, side), icon.character, fill=255, font=font, anchor="mm")
    canvas = canvas.rotate(rng.uniform(0, 360), Image.Resampling.NEAREST)
    half = min(np.abs(np.subtract(canvas.getbbox() or (0, 0), side)).max() / rng.uniform(0.8, 1.0), side)
    box = (side - half, side - half, side + half, side + half)
    return np.asarray(canvas.resize((size, size), Image.Resampling.BOX, box)) > 127
