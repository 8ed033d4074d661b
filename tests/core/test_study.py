import math

import pytest

import omopfeat
from omopfeat.errors import InputError

START = '[cohort]\ntable = "a.b"\n[windows]\nall = [-inf, inf]\n'


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "diabetes.toml"
    path.write_text(text, encoding, newline="")
    return omopfeat.Study.from_file(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{START}[features]\nmin_prevalance = 0.1", "features: .*Did you mean 'min_prevalence'"),
        (f"{START}[trainig]", "Did you mean 'training'"),
        (f"{START}[features]\ndomains = ['drugs']", "Did you mean 'drug'"),
        (f"{START}[features]\ndomains = 'drug'", r"in brackets, as \['drug'\]"),
        (f"{START}[features]\ncount = 'weeks'", "features.count: .*'weeks'"),
        (f"{START}[features]\nexclude = ['x']", "features.exclude: 'x' is not defined"),
        (f"{START}w = [5, 1]", "windows.w: .*earlier day first"),
        (f"{START}w = [0.5, 1]", "0.5 is no day"),
        (f"{START}w = [nan, 1]", "nan is no day"),
        (f"{START}w = [1]", "first and last day"),
        (f"{START}[codes.a]\nicd9 = [250.0]", "in quotes"),
        (f"{START}[codes.a]\nicd9 = ['19.6']", "no icd9 diagnosis code"),
        (f"{START}[codes.a]\nicd10 = ['C77-C79']", "without ranges"),
        (f"{START}[codes.a]\nconcepts = [0]", "unmapped"),
        (f"{START}[codes.a]\nconcepts = [1]\nexcept = {{ icd = [] }}", "Did you mean 'icd9'"),
        (f"{START}[codes.a]", "lists no codes"),
        (f"{START}[label]\ncolumn = 'c'\npositive = [1]\nnegative = ['1.0']", "both positive"),
        (f"{START}[label]\ncolumn = 'c'\nwindow = [1, 2]", "window only goes with"),
        (f"{START}[label]\ncodes = 'a'", r"window = \[1, 365\]"),
        (f"{START}[training]\nchoose_from = ['al']", "Did you mean 'all'"),
        ("[cohort]\ntable = 'a'\nsql = 'b'\n[windows]\nw = [0, 0]", "exactly one of"),
        ("[windows]\nw = [0, 0]", "cohort: this is required"),
        ("[cohort", "not valid TOML"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_mistake_is_named_with_its_place_and_its_fix(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_study_reads_the_same_as_windows_saves_it(tmp_path, encoding):
    study = read(tmp_path, f"name = 'Sjögren'\n{START}".replace("\n", "\r\n"), encoding)
    assert study.name == "Sjögren"


def test_paths_are_relative_to_the_study_and_its_name_is_the_files(tmp_path):
    study = read(tmp_path, START.replace('table = "a.b"', 'file = "data/registry.csv"'))
    assert (study.name, study.cohort.file) == ("diabetes", tmp_path / "data" / "registry.csv")


def test_a_study_survives_being_stored(tmp_path):
    codes = (
        "[codes.a]\nicd10 = [{ code = 'C77', name_contains = 'x' }]\nexcept = { concepts = [5] }"
    )
    study = read(tmp_path, f"{START}{codes}\n[icd]\nchangeover = 2015-10-01")
    assert study.windows["all"] == (-math.inf, math.inf)
    assert omopfeat.Study.from_dict(study.to_dict()) == study
