"""What can be set about the HTTPS servers. Importing this loads none of their machinery."""

from collections.abc import Sequence
from dataclasses import dataclass
from ssl import TLSVersion

from training_operator.kube.errors import ConfigError

SHORTEST_LIFETIME = 10.0
"""In seconds. Certificate times are whole seconds, and a rotation's three steps must fit."""


@dataclass(frozen=True, kw_only=True)
class ServingSettings:
    """Where admission webhooks are served, and with which certificate.

    The manager makes its own authority, and renews it and the certificate before they expire, with
    no restart and no refused call.
    """

    service: str
    """The Service through which the API server reaches the manager."""
    namespace: str
    """The namespace of the Service and the Secret."""
    secret: str = ""
    """Holds the certificate. Empty means `<service>-webhook-cert`."""
    address: str = ":9443"
    """Where to listen."""
    hosts: Sequence[str] = ()
    """More names or addresses for the certificate, for a manager outside the cluster."""
    lifetime: float = 365 * 24 * 3600.0
    """Seconds for which each authority and certificate is valid."""
    manage_certificate: bool = True
    """If false, another tool fills the Secret and the caBundles, and the manager only reads."""
    min_tls: TLSVersion = TLSVersion.TLSv1_2
    """The oldest version of TLS that is accepted."""

    def __post_init__(self) -> None:
        if not (self.service and self.namespace):
            raise ConfigError("webhooks need the names of a Service and a namespace")
        object.__setattr__(self, "secret", self.secret or f"{self.service}-webhook-cert")
        if self.lifetime < SHORTEST_LIFETIME:
            raise ConfigError(f"a certificate must last at least {SHORTEST_LIFETIME:g} s")
        for host in self.all_hosts:
            if not host.isascii():
                raise ConfigError(f"{host!r} cannot be put in a certificate: write it in ASCII")

    @property
    def service_host(self) -> str:
        return f"{self.service}.{self.namespace}.svc"

    @property
    def all_hosts(self) -> list[str]:
        return [self.service_host, *self.hosts]
