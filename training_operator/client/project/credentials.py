"""Recognizes files that hold credentials, by their names and by their contents."""

import os
import re

MAX_INSPECTED = 64 * 1024
"""Keys and tokens are smaller than this."""

_NAMES = re.compile(
    r"""\.envrc | \.env[._~-].* | .*\.env
    | \.(ssh|aws|azure|kube|gnupg|docker|oci|kaggle|huggingface|databrickscfg|secrets?)
    | [._]netrc | \.(git-credentials|pypirc|npmrc|pgpass|s3cfg|boto|vault-token|comet\.config)
    | id_(rsa|dsa|ecdsa|ed25519)(_sk)? | .*\.(p12|pfx|jks|keytab|ppk|kubeconfig)
    | kubeconfig(\.ya?ml)? | rclone\.conf | kaggle\.json | stored_tokens
    | (.*[_-])?credentials\.(json|ya?ml|toml|ini|csv|txt) | secrets?\.(json|ya?ml|toml|ini|txt|sh)
    | client_secret.*\.json | \.?(hf|wandb|github|api|access)[_-](token|key)(\.txt)?""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
# Each pattern is searched for only where its plain text is, as that is many times quicker to find.
_SIGNS = {
    text: re.compile(pattern)
    for text, pattern in {
        b"PRIVATE KEY": rb"PRIVATE KEY( BLOCK)?-----[\s\S]{0,200}?[A-Za-z0-9+/]{40}",
        b"client-key-data": rb"client-key-data: [\w+/]{30}",
        b"refresh_token": rb'"refresh_token":\s*"[\w+/-]{30}',
        b"_access_key": rb"aws_secret_access_key\s*[=:]\s*[\w+/]{30}",
        b"_ACCESS_KEY": rb"AWS_SECRET_ACCESS_KEY\s*[=:]\s*\W?[\w+/]{30}",
        b"Secret access key": rb"Secret access key[\s\S]{0,200}AKIA",
        b"hf_": rb"\bhf_[A-Za-z0-9]{30}",
    }.items()
}
_LONE_TOKEN = re.compile(
    rb"\s*(export )?(\w+\s*[=:]\s*)?\W?(gh[pos]_|github_pat_|glpat-|sk-)[\w-]{20,}\W*"
)
_CODE = (".py", ".pyi", ".c", ".cc", ".cpp", ".cu", ".h", ".ipynb")


def has_credential_name(name: str) -> bool:
    return bool(_NAMES.fullmatch(name))


def holds_credential(path: str, size: int) -> bool:
    """Source code is not inspected, since the job cannot run without it."""
    if size > MAX_INSPECTED or path.endswith(_CODE):
        return False
    file = os.open(path, os.O_RDONLY)  # A file object would cost as much as the read.
    try:
        content = os.read(file, size)
    finally:
        os.close(file)
    found = any(text in content and sign.search(content) for text, sign in _SIGNS.items())
    return found or bool(_LONE_TOKEN.fullmatch(content))
