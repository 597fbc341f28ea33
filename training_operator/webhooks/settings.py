"""What can be set about the operator's webhooks. Importing this loads none of their machinery."""

from dataclasses import dataclass

from training_operator.runtime.serving.settings import ServingSettings


@dataclass(frozen=True, kw_only=True)
class WebhookSettings(ServingSettings):
    """Where an operator's webhooks are served, with the names that its install uses."""

    service: str = "training-operator"
    namespace: str = "kubeflow"
    secret: str = "training-operator-webhook-cert"
    configuration_prefix: str = ""
    """Goes before the names of the webhook configurations, which are else the Go operators'."""
