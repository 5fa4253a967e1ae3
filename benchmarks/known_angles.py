"""Default reconstruction of objects that break a solver's usual assumptions."""

import numpy as np

import napari_tomoangle as ta
from napari_tomoangle.api.reconstruction import reconstruct_in_detail

from .common import generator, in_processes, slashes, table
from .phantoms import KINDS, error, picture, projections, random_scan

CASES = 16


def _errors(kind, number):
    rng = generator(15, KINDS.index(kind), number)
    ellipses, angles, width, centre = random_scan(kind, rng)
    views = projections(ellipses, angles, width, centre)
    scan = ta.prepare_scan(views + 0.005 * np.abs(views).max() * rng.standard_normal(views.shape), angles)
    radius = 0.95 * (max if kind == "offset" else min)(centre, width - 1 - centre)
    found = [reconstruct_in_detail(scan, method) for method in ("auto", "fbp")]
    return *(error(one.image, picture(ellipses, len(one.image)), radius) for one in found), abs(
        found[0].centre - centre
    )


def kinds():
    rows = []
    for kind in KINDS:
        errors = np.transpose(in_processes(_errors, [(kind, number) for number in range(CASES)]))
        rows.append([kind, *(slashes([np.median(column), column.max()]) for column in errors)])
    return table(["Median / worst", "The default's error", "FBP's error", "The axis's error (px)"], rows)
