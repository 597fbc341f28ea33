"""Builds TLS contexts from PEM held in memory."""

import os
import ssl
import tempfile


def client_context(authority: bytes, *, verify: bool = True) -> ssl.SSLContext:
    """Trusts the given authorities or, given none, the system's."""
    context = ssl.create_default_context(cadata=authority.decode("ascii", "ignore") or None)
    # The default since Python 3.13, but the CAs of older EKS, GKE and MicroK8s clusters fail it.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    # Like Go, accept a trusted certificate that is not a root.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


def load_key_pair(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    """Loads a key pair through a temporary file, because `ssl` reads keys only from paths.

    On Linux the file is in memory, so no writable disk is needed and no copy is left behind.
    """
    pem = key + b"\n" + certificate
    # The empty password stops OpenSSL from prompting for one if the key is encrypted.
    if hasattr(os, "memfd_create"):
        with os.fdopen(os.memfd_create("key-pair"), "wb", buffering=0) as memory:
            memory.write(pem)
            context.load_cert_chain(f"/proc/self/fd/{memory.fileno()}", password="")
    else:
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(pem)
            context.load_cert_chain(file.name, password="")
