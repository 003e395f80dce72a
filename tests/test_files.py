from pathlib import Path

import pytest

from derive.errors import InputError, require_extra
from derive.files import write_atomically


def test_a_replaced_file_keeps_its_permissions_and_gets_the_given_line_ends(tmp_path):
    path = tmp_path / "new" / "a.md"
    write_atomically(path, b"old")
    path.chmod(0o750)
    write_atomically(path, "é\r\n")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == ("é\r\n".encode(), 0o750)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(("failure", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (PermissionError, InputError)])
def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch, failure, raised):
    def fail(draft, target):
        raise failure

    path = tmp_path / "a.md"
    path.write_text("old")
    monkeypatch.setattr(Path, "replace", fail)
    with pytest.raises(raised):
        write_atomically(path, "new")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_missing_extra_is_one_line_that_says_how_to_install_it():
    with pytest.raises(InputError, match=r"^--plot needs no_such_module.*pip install no_such_module$"):
        require_extra("no_such_module", "plot", "--plot")
