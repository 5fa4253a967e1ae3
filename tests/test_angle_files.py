import csv
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_tomoangle as ta
from napari_tomoangle.model.verdict import Verdict

EXPECTED = [0, 12.5, -30.25, 170]


def read(tmp_path, text, **options):
    (tmp_path / "angles.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return ta.read_angles(tmp_path / "angles.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        "0\n12.5\n-30.25\n170\n",
        "0,12.5,-30.25,170",
        "[0, 12.5, -30.25, 1.7e2]",
        "0 12.5  -30.25\t170".replace("\t", " "),
        "0;12,5;-30,25;170",
        "0 12,5 -30,25 170",
        "angles,0,12.5,-30.25,170",
        "0\r\n12,5\r\n-30,25\r\n170\r\n",
        "\ufeffangle\n0°\n12.5°\n\u221230.25°\n170°\n\n\n",
        "Scan of 3 May 2026\n\nview,angle_deg\n0,0\n,\n1,12.5\n2,-30.25\n3,170\n",
        "Probe 7;;\nNr;Winkel (°);Zeit\n1;0,0;5\n2;12,5;6\n3;-30,25;7\n4;170;8\n".encode("cp1252"),
        'file,"Theta, deg",exposure\na.tif,0,1\nb.tif,12.5,1\nc.tif,-30.25,1\n"d, e.tif",170,1\n',
        "# frame  angle [deg]  current\n0 0 5\n1 12.5 5\n2 -30.25 5\n3 170 5\n",
        "1\t0\n2\t12.5\n3\t-30.25\n4\t170\n",
        "view,angle\n-,deg\n0,0\n1,12.5\n2,-30.25\n3,170\n",
        "Rotation test,,\nview,angle,time\n0,0,1\n1,12.5,2\n2,-30.25,3\n3,170,4\n",
        ",angle\n0,0\n1,12.5\n2,-30.25\n3,170\n",
        "view,angle_deg\n2,-30.25\n0,0\n1,12.5\n3,170\n",
        "angle (rad)\n" + "\n".join(map(str, np.deg2rad(EXPECTED))),
        "0 # redo\n12.5\n-30.25 % moved\n170  // last\n",
        "angle\n0# first\n12.5\n-30.25\n170\n",
        "view,angle # as logged\n0,0 # redo, twice\n1,12.5\n2,-30.25\n3,170\n",
        "# from /data/rad/run_7\n0\n12.5\n-30.25\n170\n",
        "# C:\\rad\\angles\\7.log\n0\n12.5\n-30.25\n170\n",
        "# tilt log rad/run7.txt\n0\n12.5\n-30.25\n170\n",
        "# Rad lab, dose 5 rad\n0\n12.5\n-30.25\n170\n",
        "protocol,position (deg),proton_energy\n7,0,1\n7,12.5,1\n7,-30.25,1\n7,170,1\n",
        "angle,shift_x\n0,0.1\n12.5,0.1\n-30.25,0.1\n170,0.1\n",
        "0\n0.0\n12.5\n-30.25\n170.0\n",
        ",0\n0,0.0\n1,12.5\n2,-30.25\n3,170.0\n",
        "3 May 2026\nframe #,angle\n1,0\n2,12.5\n3,-30.25\n4,170\n",
        "Exposure,20\nview,angle\n0,0\n1,12.5\n2,-30.25\n3,170\n",
        "0 deg\n12.5 deg\n-30.25 deg\n170 deg\n",
        "angle (mrad)\n" + "\n".join(map(str, 1000 * np.deg2rad(EXPECTED))),
        "rotAngle_mdeg\n0\n12500\n-30250\n170000\n",
        "# in radians\n" + "\n".join(map(str, np.deg2rad(EXPECTED))),
    ],
)
def test_as_people_save_them(tmp_path, text):
    np.testing.assert_allclose(read(tmp_path, text), EXPECTED)


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(
    st.lists(st.integers(-72_000, 72_000), min_size=3, max_size=20),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("\t", "."), (" ", ".")]),
    st.sampled_from(["", "My scan\n", "\ufeff", "# run 12\n\n"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_table_reads_back(hundredths, marks, preamble, newline):
    (delimiter, decimal), angles = marks, np.array(hundredths) / 100
    rows = [
        f"view{delimiter}angle_deg",
        *(f"{view}{delimiter}" + f"{angle:.2f}".replace(".", decimal) for view, angle in enumerate(angles)),
    ]
    with tempfile.TemporaryDirectory() as place:
        np.testing.assert_array_equal(read(Path(place), preamble + newline.join(rows)), angles)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0\n1.57\n3.14\n", "angle_unit"),
        ("0,10\n1,25\n2,40\n", "decimal comma"),
        ("5.5,10.5,3\n7.5,20.5,4\n", "3 columns"),
        ("angle\n0\nten\n20\n", "Line 3"),
        ("view,angle\n0,\n1,10.5\n2,20\n", "Line 2"),
        ("angle\nnan\n10\n20\n", "Line 2"),
        ("view\n0\n1\n2\n", "no column of angles"),
        ("", "no numbers"),
        ("angle\n10\n20\nangle\n30\n40\n", "header comes only in line 4"),
        ("0 redo\n10\n20\n", "Line 1"),
        ("0\n10\n20 redo\n30\n", "Line 3"),
        ("angle\nten\n20\n30\n", "Line 2"),
        ("0\n10.0\n25.0\n90.0\n", "pandas"),
        ("protocol,dose\n7,10\n7,25\n7,40\n", "2 columns"),
        ("angle (steps)\n0\n200\n400\n", "'steps' is not known"),
        ("angle (deg)\n0 rad\n1 rad\n2 rad\n", "both degrees and radians"),
        ("\n".join(f"{view * 2.399963:.5f}" for view in range(300)), "may be radians"),
        ("\n".join(map(str, np.linspace(0, 4 * np.pi, 90))), "may be radians"),
        ("\n".join(map(str, np.linspace(0, 20 * np.pi, 900))), "may be radians"),
        ("\n".join(map(str, np.arange(180) * np.pi / 0.18)), "may be mrad"),
        ("0\n10\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_doubt_is_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


def test_the_unit_setting_settles_the_doubt(tmp_path):
    np.testing.assert_allclose(read(tmp_path, "0\n1.5\n3\n", unit="radians"), np.rad2deg([0, 1.5, 3]))
    np.testing.assert_allclose(read(tmp_path, "0\n1.5\n3\n", unit="degrees"), [0, 1.5, 3])


@pytest.mark.parametrize("resaved", [False, True])
def test_a_fit_comes_back_whole(tmp_path, shuffled_fit, resaved):
    fit = replace(
        shuffled_fit, inliers=np.arange(150) != 7, shifts=np.linspace(-1, 1, 150), verdict=Verdict(False, "Too noisy.")
    )
    ta.write_fit(tmp_path / "fit.csv", fit)
    text = (tmp_path / "fit.csv").read_text()
    if resaved:  # by a German spreadsheet
        text = "\n".join(
            line + ";;;;" * line.startswith("#") for line in text.replace(",", ";").replace("0.", "0,").splitlines()
        )
    back = read(tmp_path, text)
    for name in ("angles", "uncertainty", "inliers", "centre", "shifts"):
        np.testing.assert_allclose(getattr(back, name), getattr(fit, name), atol=1e-4)
    assert (back.reliable, back.reason) == (False, "Too noisy.")


def test_names_stay_text(tmp_path, shuffled_fit):
    ta.write_fit(tmp_path / "fit.csv", replace(shuffled_fit, notes=('From a,=SUM(A1);+2\n@b\t-c".tif',)))
    with (tmp_path / "fit.csv").open() as file:
        rows = list(csv.reader(file))
    assert [len(row) == 1 and row[0].startswith("# ") for row in rows[:7]] == [True] * 6 + [False]


@pytest.mark.parametrize(
    "angles",
    [
        np.arange(-10, 11),
        np.linspace(0, 180, 181, endpoint=False),
        np.linspace(0, 360, 459),
        np.arange(300) * 137.507764,
        np.arange(50) * 0.4,
        [10, 30],
    ],
)
def test_plain_degrees_are_not_doubted(tmp_path, angles):
    np.testing.assert_array_equal(read(tmp_path, "\n".join(map(str, angles))), angles)


def test_the_number_of_views_tells_a_pandas_header(tmp_path, even):
    for first in (0, 1):
        (tmp_path / "angles.csv").write_text("\n".join(["0", *map(str, even.angles[first:])]))
        np.testing.assert_array_equal(ta.prepare_scan(even.projections, tmp_path / "angles.csv").angles, even.angles)
