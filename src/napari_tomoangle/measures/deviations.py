"""Where a slice differs from the drawing of its part."""

import numpy as np
from scipy import ndimage, optimize

BLUR = 1.0  # pixels
MATERIAL = 0.5  # of the drawing's peak
FLAW = 0.2  # of that peak: larger differences hardly pull on the drawing's place
MOST_SIDE = 128  # pixels that are compared along each axis


def deviations(image: np.ndarray, drawing: np.ndarray) -> np.ndarray:
    """``image`` less the drawing, which is moved and slightly turned onto it; in units of the drawing's peak.

    Both have their surroundings at 0, and may differ in density.
    """
    drawing = drawing / drawing.max()
    middle, own = (np.array(ndimage.center_of_mass(one))[:, None] for one in (image.clip(0), drawing))
    step = -(-len(image) // MOST_SIDE)

    def placed(values: np.ndarray, pose: np.ndarray, step: int = 1) -> np.ndarray:
        cos, sin = np.cos(np.deg2rad(pose[2])), np.sin(np.deg2rad(pose[2]))
        places = np.indices(image.shape)[:, ::step, ::step]
        sources = np.array([[cos, sin], [-sin, cos]]) @ (places.reshape(2, -1) - middle) + own + pose[:2, None]
        return ndimage.map_coordinates(values, sources.reshape(places.shape), float, 1, "grid-constant")

    def density(pose: np.ndarray) -> float:
        drawn = placed(drawing, pose)
        both = (drawn > MATERIAL) & (image > FLAW * np.quantile(image[drawn > MATERIAL], 0.9))
        return float(np.median(image[both] / drawn[both])) if both.any() else float(image.max())

    seen, drawn = (ndimage.gaussian_filter(one, BLUR * step) for one in (image / density(np.zeros(3)), drawing))
    pose = optimize.least_squares(
        lambda pose: (placed(drawn, pose, step) - seen[::step, ::step]).ravel(),
        np.zeros(3),
        loss="soft_l1",
        f_scale=FLAW,
    ).x
    return (image / density(pose) - placed(drawing, pose)).astype(np.float32)
