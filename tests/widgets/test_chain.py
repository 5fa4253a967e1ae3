"""The chain for a known part, through the docks."""

import numpy as np
import pytest

import napari_tomoangle as ta
from napari_tomoangle.widgets.infer import InferWidget
from napari_tomoangle.widgets.select import SelectWidget


def test_from_a_drawing_to_the_parts_flaw(user, viewer, shape, save_to):
    drawing, lying = viewer.add_labels(shape.astype(np.uint8), name="drawing"), 140
    hole = np.hypot(*(np.indices(shape.shape) - np.argwhere(shape).mean(0)[:, None, None])) < 4
    part = np.logical_xor(shape, hole)
    select, infer = user.open(SelectWidget, viewer), user.open(InferWidget, viewer)
    select.count.value = 8
    user.run(select)

    viewer.add_image(ta.project(part, [lying], 80), name="first")
    infer.part.choose(drawing)
    user.run(infer)
    assert infer.result.fit.angles == pytest.approx([lying], abs=2)
    assert not infer.slice_button.isEnabled()

    select.source.choose(drawing)
    select.lying.value = infer.result.fit.angles[0]
    user.click(select.save_button)
    angles = lying + ta.read_angles(save_to)
    np.testing.assert_allclose(np.cos(np.deg2rad(angles - select.result.choice.angles)), 1, atol=1e-3)

    viewer.add_image(ta.project(part, angles, 80), name="few")
    user.run(infer)
    user.wait(infer)
    assert np.abs(viewer.layers["few slice less the drawing"].data[np.pad(hole, 8)]).mean() > 0.6
