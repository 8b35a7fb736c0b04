import errno
import os
import stat

import pytest

from infomax.io.atomic import replacing

posix = pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")


def test_the_old_file_stays_until_the_new_one_is_whole(tmp_path):
    (path := tmp_path / "table.csv.gz").write_text("old")
    with replacing(path) as draft:
        draft.write_text("new")
        assert path.read_text() == "old" and draft.name.endswith(".csv.gz")
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "new"


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")])
def test_a_failure_leaves_nothing_behind(tmp_path, failure):
    with pytest.raises(type(failure)), replacing(tmp_path / "new") as draft:
        draft.write_text("half")
        raise failure
    assert not list(tmp_path.iterdir())


def test_errors_name_the_file_and_not_its_draft(tmp_path):
    with (
        pytest.raises(FileNotFoundError, match=r"model\.npz"),
        replacing(tmp_path / "no/model.npz"),
    ):
        pass
    with pytest.raises(IsADirectoryError, match="is a folder"), replacing(tmp_path):
        pass


@posix
def test_a_private_file_stays_private_even_as_a_draft(tmp_path):
    (path := tmp_path / "private").touch(mode=0o600)
    with replacing(path) as draft:
        assert stat.S_IMODE(draft.stat().st_mode) == 0o600
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@posix
def test_a_link_is_followed_and_kept(tmp_path):
    (link := tmp_path / "link").symlink_to("real")
    with replacing(link) as draft:
        draft.write_text("new")
    assert link.is_symlink() and (tmp_path / "real").read_text() == "new"


@posix
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with replacing(pipe) as draft:
        assert draft == pipe
    assert pipe.is_fifo()
