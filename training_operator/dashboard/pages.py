"""Renders the templates. Every value is escaped, and none is ever marked as safe."""

import jinja2

from training_operator.client.log_lines import readable
from training_operator.client.manifests.rendering import without_private_keys
from training_operator.client.views.fleet import lost_hours
from training_operator.client.views.history import age, duration, rounded, step_range
from training_operator.client.views.listing import GROUPS, group_of
from training_operator.client.views.steps import step_time
from training_operator.client.views.summary import remedy_for


def render(template: str, **values: object) -> bytes:
    return _TEMPLATES.get_template(template).render(values).encode(errors="replace")


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}".replace(".0%", "%")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _log_text(log: str) -> str:
    return "\n".join(map(readable, log.rstrip().split("\n")))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(GROUPS=GROUPS, lost_hours=lost_hours, remedy_for=remedy_for)
_TEMPLATES.filters.update(
    ago=lambda time: f"{age(time)} ago",
    counted=_count,
    duration=duration,
    group=group_of,
    hours=lambda hours: f"{hours:,.1f}",
    log_text=_log_text,
    percent=_percent,
    rounded=rounded,
    span=lambda seconds: f"{seconds:.1f}s" if seconds < 10 else duration(round(seconds)),
    step_range=step_range,
    step_time=step_time,
    without_private_keys=without_private_keys,
)
