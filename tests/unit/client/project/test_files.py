"""Which files of a project go with its job, and that they arrive unchanged."""

import io
import json
import os
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.commands import command
from training_operator.client.errors import JobRefused
from training_operator.client.project import files, start
from training_operator.client.project.archive import pack
from training_operator.client.project.files import choose_files

KEY = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{'b3BlbnNzaC1rZXk' * 4}\n"


def make(root, *names, **texts):
    for name, text in (dict.fromkeys(names, "") | texts).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def sent(root, include=(), exclude=(), warn=print):
    return {entry.path for entry in choose_files(root, include, exclude, warn) if entry.is_file}


def packed(root):
    pack(root, choose_files(root, (), (), print), archive := io.BytesIO(), lambda done: None)
    return archive.getvalue()


def test_no_credential_goes_unasked_whatever_gitignore_says_and_each_is_named(tmp_path):
    by_name = ".env .env.local .ENV prod.env .envrc a/.env .ssh/id_rsa kaggle.json .netrc"
    by_name += " .aws/credentials deploy/id_ed25519 gcp-credentials.json hf_token.txt"
    by_content = {
        "server.pem": KEY,
        "a/account.json": json.dumps({"private_key": KEY}),
        "cluster.yaml": f"users:\n- user:\n    client-key-data: {'LS0tLS1C' * 8}\n",
        "me_accessKeys.csv": f"Access key ID,Secret access key\r\nAKIA{'A' * 16},{'b' * 40}",
        "login.sh": f"set -e\nexport HF_TOKEN=hf_{'a' * 34}\n",
        "t.txt": f"hf_{'a' * 34}\n",
    }
    code = {
        "a/env.py": "",
        "credentials.py": f"EXAMPLE = '''{KEY}'''",
        "tokenizer.json": '{"hf_token": 7}',
        "run.sh": "export HF_TOKEN=$(cat ~/token) AWS_SECRET_ACCESS_KEY=$KEY",
        "ca.pem": "-----BEGIN CERTIFICATE-----",
        "README.md": "It begins with -----BEGIN PRIVATE KEY----- and so on.",
        ".gitignore": "!.env\n",
    }
    make(tmp_path, *by_name.split(), **by_content, **code)
    notes = []
    assert sent(tmp_path, warn=notes.append) == set(code)
    named = notes[0].split(": ")[1].split(". ")[0].split(", ")
    folded = {name.replace("id_rsa", "").removesuffix("credentials") for name in by_name.split()}
    assert set(named) == folded | set(by_content)
    assert sent(tmp_path, ["kaggle.json", ".ssh/id_rsa"]) == {*code, "kaggle.json", ".ssh/id_rsa"}


def test_what_serves_only_this_machine_stays(tmp_path):
    local = ("__pycache__/a.pyc", "env/pyvenv.cfg", "env/a.py", "c/conda-meta/history")
    make(tmp_path, "train.py", ".git/config", "a/.git", ".training/unpacked", *local)
    os.mkfifo(tmp_path / "pipe")
    assert sent(tmp_path) == {"train.py"}


def test_a_home_directory_keeps_its_hidden_entries(tmp_path, monkeypatch):
    make(tmp_path, "train.py", ".mozilla/cookies", ".bash_history", "conf/.hydra")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert sent(tmp_path) == {"train.py", "conf/.hydra"}


def test_flags_add_to_the_rules_and_what_is_ignored_is_named(tmp_path):
    names = ("train.py", "data/a.bin", "data/.env", "out/model", "notes/a.md")
    make(tmp_path, *names, **{".gitignore": "data\nout\n*.bin"})
    notes = []
    chosen = sent(tmp_path, ["data"], ["notes", ".git*"], notes.append)
    assert chosen == {"train.py", "data/a.bin"}
    assert notes[1] == "ignored, and so left behind: .gitignore, notes/, out/"


def test_a_name_in_another_encoding_is_matched_too(tmp_path):
    name = os.fsdecode(b"caf\xe9")
    make(tmp_path, "train.py", f"{name}.bin", f"{name}.py", **{".gitignore": "*.bin\n"})
    assert sent(tmp_path) == {".gitignore", "train.py", f"{name}.py"}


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
    assert sent(tmp_path / "job") == set(by_git)
    assert {"keep.ckpt", "top.py"} < set(by_git) and "a.ckpt" not in by_git


def test_a_directory_that_its_repository_ignores_still_goes(tmp_path):
    files = ("scratch/train.py", "scratch/helper.py", "scratch/key.pem")
    make(tmp_path, ".git/HEAD", *files, **{".gitignore": "scratch/\n*.pem\n"})
    assert sent(tmp_path / "scratch") == {"train.py", "helper.py"}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_an_ignore_file_that_would_be_misread_is_an_error(tmp_path, encoding):
    make(tmp_path, "train.py", **{".gitignore": "key.pem\n".encode(encoding)})
    with pytest.raises(JobRefused, match=r"\.gitignore: not valid UTF-8"):
        sent(tmp_path)


def test_the_last_of_many_rules_wins(tmp_path):
    rules = "".join(["*.a\n!*.b\n", *(f"data/{n}/*.c\n" for n in range(3000)), "!x.a\nx.b\n"])
    make(tmp_path, "x.a", "y.a", "x.b", "y.b", "data/7/z.c", **{".gitignore": rules})
    assert sent(tmp_path) == {".gitignore", "x.a", "y.b"}


def test_a_link_is_not_followed(tmp_path, capsys):
    make(tmp_path, "job/train.py", "outside/weights")
    (tmp_path / "job/data").symlink_to(tmp_path / "outside")
    assert sent(tmp_path / "job") == {"train.py", "data"}
    assert "only the link goes: data" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("model.pt", r"more than 1.0 GB.*\n +3.0 GB  model.pt"),
        (".gitignore", "an ignore file may have at most 1 MB"),
    ],
)
def test_a_huge_file_is_refused_unread(tmp_path, name, limit):
    make(tmp_path, "train.py", name)
    os.truncate(tmp_path / name, 3 * 10**9)
    with pytest.raises(JobRefused, match=limit):
        sent(tmp_path)


def test_too_many_files_are_refused_with_their_place(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILES", 5)
    make(tmp_path, *(f"images/{n}.jpg" for n in range(9)))
    with pytest.raises(JobRefused, match=r"more than 5 files.*\n +6  images/"):
        sent(tmp_path)


def test_too_deep_a_directory_is_refused_with_the_limit(tmp_path):
    (tmp_path / ("d/" * 100)).mkdir(parents=True)
    assert sent(tmp_path) == set()
    (tmp_path / ("d/" * 101)).mkdir()
    with pytest.raises(JobRefused, match="/d is more than 100 levels deep"):
        sent(tmp_path)


def test_render_refuses_what_no_secret_holds(tmp_path):
    make(tmp_path, "train.py", **{"model.pt": random.Random(0).randbytes(1_100_000)})
    result = command("render", tmp_path / "train.py")
    assert result.out == "" and "Only `run` can send" in result.err
    assert "1.1 MB  model.pt" in result.err


def test_pods_that_unpack_at_once_make_one_exact_copy(tmp_path):
    rng, root, copy = random.Random(0), tmp_path / "project", tmp_path / "copy"
    sizes = (0, 1, 511, 512, 513, 2**20, 2**21 + 1)
    make(root, **{f"pkg{n % 7}/{'é' * (n % 90)}{n}": rng.randbytes(n) for n in range(400)})
    make(root, **{f"size{size}": rng.randbytes(size) for size in sizes}, **{"run.sh": "true"})
    (root / "run.sh").chmod(0o700)
    (root / "empty").mkdir()
    (root / "link").symlink_to("pkg0")
    (root / ("long" * 40)).symlink_to("./" * 255 + "pkg1")
    os.utime(root / "size1", (0, -5))
    (archive := tmp_path / "code.tar.gz").write_bytes(packed(root))
    copy.mkdir()
    env = os.environ | {start.WORKDIR_VARIABLE: str(copy), start.ARCHIVE_VARIABLE: str(archive)}
    compare = ["diff", "-r", "--no-dereference", "-x", start.OWN_DIRECTORY, root, "."]

    def pod(_):
        return subprocess.call(["python3", start.__file__, "--", *compare], env=env)

    with ThreadPoolExecutor() as threads:
        assert list(threads.map(pod, range(4))) == [0] * 4
    assert os.access(copy / "run.sh", os.X_OK) and not os.access(copy / "size1", os.X_OK)
    (by_tar := tmp_path / "by tar").mkdir()
    subprocess.run(["tar", "xzf", archive], cwd=by_tar, check=True)
    subprocess.run(compare, cwd=by_tar, check=True)


@pytest.mark.parametrize(
    ("limit", "size", "why"), [(2**30, 2**23, "ended early"), (9, 2**22, "large")]
)
def test_a_failed_upload_reads_its_input_and_leaves_no_archive(tmp_path, limit, size, why):
    """A limit on the size of files stands for a full disk."""
    words = [
        "prlimit",
        f"--fsize={limit}",
        "python3",
        "-B",
        start.__file__,
        "--receive",
        "a",
        str(size),
    ]
    env = os.environ | {start.WORKDIR_VARIABLE: str(tmp_path)}
    with subprocess.Popen(words, env=env, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as pod:
        pod.stdin.write(bytes(2**22))
        assert why in pod.communicate()[1].decode()
    assert pod.returncode == 1 and not list((tmp_path / start.OWN_DIRECTORY).iterdir())
