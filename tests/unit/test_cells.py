"""Cells as spreadsheets and statistics programs leave them."""

import math

import pytest

from kits.recordings.target_cells import TargetCells
from kits.recordings.targets import Targets
from runtime.faults import Fault
from runtime.reading.tables import read_records
from runtime.subjects import count_subjects

AGE = {"kind": "regression", "targets": ["age"]}
CODED = {"kind": "multi_label", "targets": ["NORM", "MI"]}


def subjects(tmp_path, cells):
    (tmp_path / "t.csv").write_text(
        "name;patient\n" + "".join(f"r{at};{cell}\n" for at, cell in enumerate(cells))
    )
    return read_records(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "mark", ["NA", "NaN", ".", ".a", "NULL", "#N/A", "<NA>", "None", "?", "\\N", "-999", "-1"]
)
def test_patients_who_are_marked_as_missing_do_not_become_one(tmp_path, mark):
    assert count_subjects(subjects(tmp_path, ["7", "7", mark, mark, mark])) == 4


@pytest.mark.parametrize(
    "cell",
    ["4.10052E+14", "4,10052E+14", "1E+05", "1.23e+07", "#####", "#NAME?", "3-Jan", "4100520001300000000"],
)
def test_an_id_that_has_lost_digits_is_refused_with_its_cell(tmp_path, cell):
    with pytest.raises(Fault, match="line 2: patient is") as refused:
        subjects(tmp_path, [cell] * 4)
    assert cell in str(refused.value)


def test_an_id_that_kept_all_its_digits_is_the_same_patient(tmp_path):
    cells = ["100000", "1e+05", "410052000130007", "4.10052000130007e+14", "12E345"]
    assert count_subjects(subjects(tmp_path, cells)) == 3


def column(protocol, name, *cells):
    rows = {f"t.csv, line {line}": {name: cell} for line, cell in enumerate(cells, 2)}
    return TargetCells(Targets.of(protocol), rows), rows


def read(protocol, name, *cells):
    table, rows = column(protocol, name, *cells)
    return [[None if math.isnan(value) else value for value in table.read(place)] for place in rows]


def test_a_value_is_mapped_however_it_is_spelt_and_null_leaves_it_out():
    protocol = AGE | {"values": {"300": 90, "999": None, "Old": 95}}
    assert read(protocol, "age", "300.0", "300,0", "3e2", "999.00", "old", "30") == [[90]] * 3 + [
        [None],
        [95],
        [30],
    ]
    assert column(protocol, "age", "300.0", "41")[0].unused_values() == ["999", "Old"]


def test_a_point_that_could_mark_thousands_is_refused_beside_a_decimal_comma():
    assert read(AGE, "age", "1.020", "398.25") == [[1.02], [398.25]]
    with pytest.raises(Fault, match=r"line 2: age is '1\.020', beside '398,25'"):
        read(AGE, "age", "1.020", "398,25")


@pytest.mark.parametrize(
    ("cell", "labels"),
    [
        ("{'NORM': 100.0, 'SR': 0.0}", [1, 0]),
        ('{"IMI": 50, "NORM": 15}', [0, 1]),
        ("['norm' 'IMI']", [1, 1]),
        ("SR; 164865005", [0, 1]),
        ("59118001,164865005", [0, 1]),
        ("164865005.0", [0, 1]),
        ("NORM|ABNORM IMIX", [1, 0]),
        ("{}", [0, 0]),
        ("", [None, None]),
    ],
)
def test_a_list_of_codes_gives_the_labels(cell, labels):
    listed = {"name": "Dx", "codes": {"MI": ["IMI", 164865005]}, "at_least": 50}
    assert read(CODED | {"code_column": listed}, "dx", cell) == [labels]


@pytest.mark.parametrize("cell", ["1.64889E+16", "164,889,003,591,180,000", "{'NORM': high}"])
def test_a_list_of_codes_that_cannot_be_read_is_refused(cell):
    with pytest.raises(Fault, match="line 2: dx is"):
        read(CODED | {"code_column": {"name": "dx"}}, "dx", cell)


def test_a_target_that_is_a_code_in_another_column_points_to_it():
    with pytest.raises(Fault, match=r"no column `NORM`.*code_column: \{name: scp_codes\}"):
        read(CODED, "scp_codes", "{'SR': 0.0}", "{'NORM': 100.0}")
