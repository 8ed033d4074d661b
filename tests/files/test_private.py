import pytest

from omopfeat.errors import InputError
from omopfeat.files.private import private_file


def test_replaces_the_file_with_an_owner_only_one(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    path.chmod(0o644)
    with private_file(path) as draft:
        assert (draft.stat().st_mode & 0o777, draft.suffix) == (0o600, ".csv")
        draft.write_text("new")
        assert path.read_text() == "old"
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
    assert list(tmp_path.iterdir()) == [path]


def test_an_interruption_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), private_file(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["missing/out.csv", "folder"])
def test_a_place_that_cannot_be_written(tmp_path, name):
    (tmp_path / "folder").mkdir()
    with pytest.raises(InputError, match="Cannot write"), private_file(tmp_path / name):
        pass
    assert [file.name for file in tmp_path.iterdir()] == ["folder"]
