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
    | (.*[_-])?credentials\.(json|ya?ml|toml|ini|csv|txt) | secrets?\.(json|ya?ml|toml|ini|txt)
    | client_secret.*\.json | \.?(hf|wandb|github|api|access)[_-](token|key)(\.txt)?""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_PRIVATE_KEY = re.compile(rb"PRIVATE KEY( BLOCK)?-----[\s\S]{0,200}?[A-Za-z0-9+/]{40}")
# These are the fields of a kubeconfig, of AWS's file and of Google's, each with a value.
_FIELDS = re.compile(
    rb'(client-key-data: |aws_secret_access_key\s*=\s*|"refresh_token":\s*")[\w+/-]{30}'
)
_LONE_TOKEN = re.compile(rb"\s*(\w+\s*[=:]\s*)?(hf_|gh[pos]_|github_pat_|glpat-|sk-)[\w-]{20,}\s*")
_CODE = (".py", ".pyi", ".sh", ".c", ".cc", ".cpp", ".cu", ".h", ".ipynb")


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
    if b"PRIVATE KEY" in content and _PRIVATE_KEY.search(content):
        return True
    # A search for plain text is many times quicker than one for a pattern.
    has_field = b"key-data" in content or b"_access_key" in content or b"refresh_token" in content
    return bool((has_field and _FIELDS.search(content)) or _LONE_TOKEN.fullmatch(content))
