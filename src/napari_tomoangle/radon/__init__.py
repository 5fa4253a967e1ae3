"""Parallel-beam geometry and the projector pair."""

from .geometry import Geometry, diagonal
from .projector import Projector

__all__ = ["Geometry", "Projector", "diagonal"]
