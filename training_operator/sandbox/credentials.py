"""Throw-away keys, certificates and kubeconfigs for a control plane on loopback."""

import base64
import json
from datetime import timedelta
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric import rsa

from training_operator.kube.certificates import key_to_pem, new_authority
from training_operator.sandbox.ports import LOOPBACK


def write_private(path: Path, content: bytes) -> Path:
    path.touch(mode=0o600)
    path.write_bytes(content)
    return path


def write_signing_key(path: Path) -> None:
    """The key for service account tokens: RSA, as on most clusters."""
    write_private(path, key_to_pem(rsa.generate_private_key(public_exponent=65537, key_size=2048)))


def write_certificate(directory: Path, name: str) -> None:
    """Writes NAME.crt and NAME.key. The certificate is its own authority, for client and server."""
    pair = new_authority(name, timedelta(days=365), hosts=[LOOPBACK, "localhost"])
    (directory / f"{name}.crt").write_bytes(pair.certificate_pem)
    write_private(directory / f"{name}.key", pair.key_pem)


def write_kubeconfig(
    path: Path, server: str, authority: Path, token: str, namespace: str = "default"
) -> Path:
    cluster = {
        "server": server,
        "certificate-authority-data": base64.b64encode(authority.read_bytes()).decode(),
    }
    context = {"cluster": "sandbox", "user": "sandbox", "namespace": namespace}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "sandbox",
        "clusters": [{"name": "sandbox", "cluster": cluster}],
        "users": [{"name": "sandbox", "user": {"token": token}}],
        "contexts": [{"name": "sandbox", "context": context}],
    }
    return write_private(path, json.dumps(config, indent=2).encode())
