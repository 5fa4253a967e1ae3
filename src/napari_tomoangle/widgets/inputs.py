"""What a user can say about a scan that its file does not."""

from typing import Any

from magicgui.widgets import FloatSpinBox

from ..model.beam import ConeBeam
from .controls import choice, decided, detected

LENGTHS, PIXELS, PARALLEL = "lengths", "pixels", "parallel"


def _length(label: str, value: float, tooltip: str) -> FloatSpinBox:
    box = FloatSpinBox(label=label, max=10**7, value=value, tooltip=tooltip)
    box.native.setDecimals(5)
    box.native.setValue(value)
    return box


class BeamOptions:
    """``stored``: whether a scan's own beam is on offer."""

    def __init__(self, stored: bool) -> None:
        kinds = {"parallel": PARALLEL, "fan or cone": LENGTHS, "fan or cone, in pixels": PIXELS}
        self.kind = choice(
            "Beam", {"as stored": ""} | kinds if stored else kinds, "Laboratory scanners have a fan or a cone"
        )
        self.lengths = [
            _length("Source to axis", 300, "In any unit of length that all three share"),
            _length("Source to detector", 450, "From the source, not from the axis"),
            _length("Pixel size", 1, "Of the detector, after any binning"),
        ]
        self.distance = FloatSpinBox(
            label="Source (px)", max=10**9, value=450, tooltip="From the source to the axis, in the slice's pixels"
        )
        self.row = FloatSpinBox(
            label="Source row", min=-(10**5), max=10**5, value=-(10**5), tooltip="The row level with the source"
        )
        self.row.native.setSpecialValueText("middle")
        self.fields = [self.kind, *self.lengths, self.distance, self.row]
        self._before: str | None = None

    def needs(self, field: Any) -> bool:
        needed = {LENGTHS: [*self.lengths, self.row], PIXELS: [self.distance, self.row]}.get(self.kind.value, [])
        return any(field is other for other in (self.kind, *needed))

    def setting(self) -> ConeBeam | None:
        row = None if self.row.value == self.row.min else self.row.value
        if self.kind.value == PIXELS:
            return ConeBeam.in_pixels(self.distance.value, row)
        axis, detector, pixel = (box.value for box in self.lengths)
        return ConeBeam(axis, detector, pixel, row) if self.kind.value == LENGTHS else None

    def show_distance(self, pixels: float) -> None:
        """For one scan only, until `withdraw`."""
        self._before = self.kind.value if self._before is None else self._before
        self.kind.value, self.distance.value = PIXELS, pixels

    def withdraw(self) -> None:
        if self._before is not None and self.kind.value == PIXELS:
            self.kind.value = self._before
        self._before = None


class InputOptions:
    """Overrides of what is detected about raw data."""

    def __init__(self) -> None:
        self.steps = {
            "transpose": detected("Transposed", "Whether the data is in (column, view) order"),
            "log": detected("Counts", "Whether the data is counts or transmission, so that −log is taken"),
            "background": detected("Background", "Whether to subtract a constant background"),
            "stripes": detected("Stripes", "Whether to remove detector stripes"),
        }
        units = {"as stored": "", "degrees": "degrees", "radians": "radians", "ignore them": "ignore"}
        self.unit = choice("Stored angles", units, "The unit of angles in or beside the file, where it does not say")
        self.beam = BeamOptions(stored=True)
        self.fields = [*self.beam.fields, *self.steps.values(), self.unit]

    def settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {name: decided(box) for name, box in self.steps.items() if decided(box) is not None}
        if self.unit.value:
            settings |= {"stored_angles": False} if self.unit.value == "ignore" else {"angle_unit": self.unit.value}
        if self.beam.kind.value:
            settings |= {"beam": self.beam.setting(), "stored_beam": False}
        return settings
