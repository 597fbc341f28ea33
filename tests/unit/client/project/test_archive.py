"""Which files go with a script."""

import io
import os
import random
import subprocess
import tarfile

import pytest

from training_operator.client.errors import JobError
from training_operator.client.project import archive
from training_operator.client.project.archive import files_to_send, pack


def make(root, *names, **texts):
    for name, text in (dict.fromkeys(names, "") | texts).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def sent(script):
    return {file.relative_to(script.parent).as_posix() for file in files_to_send(script)}


def test_secrets_and_this_machines_files_never_go_whatever_gitignore_says(tmp_path):
    secrets = (
        ".env",
        ".env.local",
        ".ENV",
        "prod.env",
        ".envrc",
        "a/.env",
        ".git/config",
        "a/.git",
    )
    local = ("__pycache__/a.pyc", "env/pyvenv.cfg", "env/lib/a.py")
    make(tmp_path, "train.py", "a/env.py", *secrets, *local, **{".gitignore": "!.env\ntrain.py\n"})
    os.mkfifo(tmp_path / "pipe")
    assert sent(tmp_path / "train.py") == {".gitignore", "train.py", "a/env.py"}


def test_a_name_in_another_encoding_is_matched_too(tmp_path):
    name = os.fsdecode(b"caf\xe9")
    make(tmp_path, "train.py", f"{name}.bin", f"{name}.py", **{".gitignore": "*.bin\n"})
    assert sent(tmp_path / "train.py") == {".gitignore", "train.py", f"{name}.py"}


def test_it_ignores_what_git_ignores(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    rules = {
        ".git/info/exclude": "private*\n",
        ".gitignore": "\ufeff*.ckpt\r\n/top.py\r\njob/notes/\r\n# comment\r\nbuild/\r\n",
        "job/.gitignore": "/data\n!keep.ckpt\nlogs/*\n!logs/keep\n"
        "**/tmp/**\n\\#x\nspace \n!build/a\n",
        "job/lib/.gitignore": "!*.ckpt\n*.txt\n",
    }
    names = "top.py a.ckpt keep.ckpt data/a lib/data/a lib/b.ckpt lib/a.txt a.txt logs/a logs/keep"
    names += " notes/a lib/tmp/a/b #x space private.json build/a lib/build é.py train.py"
    make(tmp_path, *(f"job/{name}" for name in names.split()), **rules)
    listing = ["git", "-c", "core.excludesFile=", "ls-files", "-z", "-o", "--exclude-standard"]
    by_git = subprocess.check_output(listing, cwd=tmp_path / "job", text=True).split("\0")[:-1]
    assert sent(tmp_path / "job/train.py") == set(by_git)
    assert {"keep.ckpt", "top.py"} < set(by_git) and "a.ckpt" not in by_git


def test_a_directory_that_its_repository_ignores_still_goes(tmp_path):
    files = ("scratch/train.py", "scratch/helper.py", "scratch/key.pem")
    make(tmp_path, ".git/HEAD", *files, **{".gitignore": "scratch/\n*.pem\n"})
    assert sent(tmp_path / "scratch/train.py") == {"train.py", "helper.py"}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_an_ignore_file_that_would_be_misread_is_an_error(tmp_path, encoding):
    make(tmp_path, "train.py", **{".gitignore": "key.pem\n".encode(encoding)})
    with pytest.raises(JobError, match=r"\.gitignore: not valid UTF-8"):
        sent(tmp_path / "train.py")


def test_a_link_is_not_followed(tmp_path, capsys):
    make(tmp_path, "job/train.py", "outside/key.pem")
    (tmp_path / "job/data").symlink_to(tmp_path / "outside")
    pack(tmp_path / "job", files_to_send(tmp_path / "job/train.py"), print)
    assert sent(tmp_path / "job/train.py") == {"train.py", "data"}
    assert "only the link goes" in capsys.readouterr().out


@pytest.mark.parametrize("size", [0, 10**11])
def test_too_much_is_refused_with_the_largest_files(tmp_path, size):
    make(tmp_path, "train.py", **{"model.pt": random.Random(0).randbytes(1_100_000)})
    if size:  # A sparse file, which would take long to read.
        os.truncate(tmp_path / "model.pt", size)
    with pytest.raises(JobError, match=r"at most 1.00 MB.*largest files:\n +[\d.]+ MB  model.pt"):
        pack(tmp_path, files_to_send(tmp_path / "train.py"), print)


def test_too_many_files_are_refused_with_their_place(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_FILES", 5)
    make(tmp_path, "train.py", *(f"images/{n}.jpg" for n in range(9)))
    with pytest.raises(JobError, match=r"more than 5 files.*\n +6  images"):
        sent(tmp_path / "train.py")


def test_the_most_files_that_may_travel_are_packed_whole(tmp_path):
    names = {f"pkg{n % 50}/module{n}.py" for n in range(archive.MAX_FILES - 1)} | {"train.py"}
    make(tmp_path, *names)
    packed = pack(tmp_path, files_to_send(tmp_path / "train.py"), print)
    with tarfile.open(fileobj=io.BytesIO(packed)) as unpacked:
        assert set(unpacked.getnames()) == names
