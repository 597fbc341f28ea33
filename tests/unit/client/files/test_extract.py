"""Whatever a pod sends, `cp` writes only inside its destination and tears no file."""

import io
import tarfile

import pytest

from training_operator.client.errors import TransferError
from training_operator.client.files.extract import extract


def archive(*members):
    """Each is a name with its content, None for a directory, or `(type, link)`."""
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as tar:
        for name, content in members:
            member = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                member.size, member.mode = len(content), 0o4777
            else:
                member.type, member.linkname = content or (tarfile.DIRTYPE, "")
            tar.addfile(member, io.BytesIO(content) if member.size else None)
    return io.BytesIO(stream.getvalue())


def link(to):
    return tarfile.SYMTYPE, str(to)


def tree(root):
    paths = (path for path in root.rglob("*") if path.is_symlink() or not path.is_dir())
    read = {
        path: str(path.readlink()) if path.is_symlink() else path.read_bytes() for path in paths
    }
    return {str(path.relative_to(root)): content for path, content in read.items()}


def test_files_and_inner_links_arrive_and_outer_links_are_named(tmp_path):
    notes = []
    members = [
        (".", None),
        ("./a", None),
        ("./a/model", b"weights"),
        ("./a/twin", (tarfile.LNKTYPE, "./a/model")),
        ("./last", link("a/model")),
        ("./a/up", link("..")),
        ("./data", link("/data")),
        ("./out", link("../out")),
        ("./sly", link("a/up/..")),
    ]
    extract(archive(*members), tmp_path / "copy", notes.append)
    expected = {"a/model": b"weights", "a/twin": b"weights", "last": "a/model", "a/up": ".."}
    assert tree(tmp_path / "copy") == expected
    assert [note.split()[0] for note in notes] == ["data", "out", "sly"]
    assert not (tmp_path / "copy/a/model").stat().st_mode & 0o4000


@pytest.mark.parametrize(
    "members",
    [
        [("../outside/file", b"new")],
        [("{outside}/file", b"new")],
        [("..", None)],
        [("./new", link("../outside")), ("./new/file", b"new")],
        [("./old", None), ("./old/file", b"new")],
        [("./old/file", b"new")],
        [("./copy", (tarfile.LNKTYPE, "../outside/file"))],
    ],
)
def test_nothing_outside_is_written_or_read(tmp_path, members):
    (outside := tmp_path / "outside").mkdir()
    (outside / "file").write_bytes(b"mine")
    (target := tmp_path / "target").mkdir()
    (target / "old").symlink_to(outside)
    before = tree(tmp_path)
    named = [(name.format(outside=outside), content) for name, content in members]
    with pytest.raises(TransferError):
        extract(archive((".", None), *named), target, print)
    assert tree(tmp_path) == before


def test_a_link_that_is_here_is_replaced_and_not_followed(tmp_path):
    (tmp_path / "mine").write_bytes(b"mine")
    (target := tmp_path / "target").mkdir()
    (target / "model").symlink_to("../mine")
    extract(archive((".", None), ("./model", b"new")), target, print)
    assert tree(tmp_path) == {"mine": b"mine", "target/model": b"new"}


def test_a_cut_archive_leaves_the_old_file_whole(tmp_path):
    (tmp_path / "model").write_bytes(b"old")
    cut = archive(("./model", bytes(50_000))).getvalue()[:30_000]
    with pytest.raises(tarfile.ReadError):
        extract(io.BytesIO(cut), tmp_path / "model", print)
    assert tree(tmp_path) == {"model": b"old"}
