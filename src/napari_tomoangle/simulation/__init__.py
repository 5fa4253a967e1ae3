"""Generated objects and noise."""

from .noise import add_noise, noise_level
from .shapes import SHAPES, blob, family_member, field, make_shape, mixed, perforated

__all__ = ["SHAPES", "add_noise", "blob", "family_member", "field", "make_shape", "mixed", "noise_level", "perforated"]
