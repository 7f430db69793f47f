"""The YAML description of a sweep, for `--cfg job` and the report."""

from collections.abc import Sequence

import yaml

from noisesweep._utils.credentials import redact_credentials
from noisesweep.sweeps.grid import AXIS_KINDS, DISPLAY_NAME, EXPLICIT, Job


def describe_jobs(jobs: Sequence[Job]) -> str:
    """Return the config of `jobs` without credentials, with a list of values for each key that is swept."""
    entries = []
    for key in jobs[0]:
        values = list({repr(job[key]): job[key] for job in jobs if key in job}.values())
        if key in AXIS_KINDS:
            values = [_describe_section(section) for section in values]
        value = values if len(values) > 1 else values[0]
        entries.append(
            yaml.safe_dump(
                redact_credentials({key: value}),
                sort_keys=False,
                allow_unicode=True,
                default_flow_style=None if isinstance(value, list) else False,
            )
        )
    return "".join(entries)


def _describe_section(section: Job) -> Job:
    return {
        "option" if key == DISPLAY_NAME else key: value for key, value in section.items() if key != EXPLICIT
    }
