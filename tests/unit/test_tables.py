"""Tables as people save them."""

import csv

import pytest

from runtime.faults import Fault
from runtime.reading.tables import read_records, read_table
from runtime.subjects import count_subjects, subject_key
from support import FED, ROOT

CLEAN = [{"name": "x", "subject": "1"}, {"name": "y", "subject": "y"}]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return tmp_path / "t.csv"

    return save


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "table",
    [
        "name,subject\nx,1\ny,\n",
        "Name; Subject\r\n\r\nx; 1\r\ny;\r\n;\r\n",
        'subject\tname\n"1"\tx\n\ty',
        'name, "subject"\rx, "1"\ry,\r',
        "name,subject\n-,-\nx,1\ny,\nTotal,2\n",
        "name,subject\n,(number)\nx,1\ny,\n",
        'name,subject,,\nx,1,,\ny,\n,,,\n"",""\n',
        "sep=;\nOur study, 2024;\n\nname;subject\nx;1\nname;subject\ny;\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(saved, table, encoding):
    assert read_records(saved(table, encoding)) == CLEAN


@pytest.mark.parametrize("column", ["patient", "patient_id", "Patient ID", "PatientID", "subject_id"])
def test_a_column_of_patients_gives_the_subjects(saved, column):
    records = read_records(saved(f"name,{column},patient_age\na,007,1\nb,7,2\nc,7.0,3\nd,70,4\n"))
    assert [record["subject"] for record in records] == ["007", "007", "007", "70"]
    assert count_subjects(records) == 2


def test_names_and_subjects_are_unique_only_within_a_source(saved):
    records = read_records(saved("name,source,subject\na,one,07\na,two,7\n"))
    assert ([record["subject"] for record in records], count_subjects(records)) == (["07", "7"], 2)


def test_only_spellings_of_one_number_are_one_subject():
    assert len({subject_key(written) for written in ("7", "70", "7.5", "7,000", "0", "p7")}) == 6


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("", "no column `name`"),
        ("record\nx\n", "no column `name`"),
        ("name,subject\n,,\n", "only its header"),
        ("name\nx\n\nx\n", "line 4: x stands twice, also in line 2"),
        ("name,subject\nx\n", "line 2: .* needs a name and 2 cells"),
        ("name,subject\n,alice\n", "needs a name"),
        ("name,subject\n-,furlongs\n", "needs a name"),
        ('name,subject\nx,"1\ny,2\n', "line 2: a quote is never closed"),
        ("name,subject,Subject\nx,1,2\n", "two columns `subject`"),
        ("name,patient,patient_id\nx,1,2\n", "`patient` and `patient_id`"),
        ("name\nM\xfcller\n", "line 2: this is not UTF-8"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(saved, table, cause):
    with pytest.raises(Fault, match=cause):
        read_records(saved(table, "latin-1"))


def test_any_table_gives_its_cells_lines_and_subjects(saved):
    table = saved("ecg_id,patient_id,scp_codes\n\n1,15709.0,\"{'NORM': 100.0, 'SR': 0.0}\"\n")
    (row,) = read_table(table, "ecg_id", ["scp_codes"])
    assert (row.line, row.subject, row.cells["scp_codes"]) == (3, "15709.0", "{'NORM': 100.0, 'SR': 0.0}")
    with pytest.raises(Fault, match="no column `age`"):
        read_table(table, "ecg_id", ["age"])


def test_the_shipped_tables_read_as_plain_csv():
    tables = sorted((ROOT / "task_repo/tasks" / FED / "splits").glob("*.csv"))
    assert len(tables) == 5
    for table in tables:
        plain = csv.DictReader(table.read_text().splitlines())
        assert read_records(table) == [{"subject": row["name"]} | row for row in plain]
