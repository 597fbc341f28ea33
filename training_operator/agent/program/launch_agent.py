"""Has `mpirun` start its daemon in each worker behind a script that puts a hook on PYTHONPATH.

Open MPI gives its *launch agent* to the worker's shell, over ssh and `kubectl exec` alike, and the
ranks inherit the daemon's variables. A fork agent would instead stand between the daemon and each
rank, and would change how the rank's program is found.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress

from .processes import read

_DAEMONS = {"OMPI_MCA_orte_launch_agent": "orted", "PRTE_MCA_prte_launch_agent": "prted"}
_SETTING = r"(?m)^[^#\n]*launch[-_]agent"
_FILES = ("openmpi-mca-params.conf", "prte-mca-params.conf")


def launch_agent_variables(command: list[str], environment: dict[str, str]) -> dict[str, str]:
    """There are none outside of an Open MPI launcher, or if the user has a launch agent."""
    script = environment.get("TRAINING_AGENT_WORKER_SCRIPT")
    if not script:
        return {}
    texts = [*command, *environment, *_parameter_files(command, environment)]
    if any(re.search(_SETTING, text) for text in texts):
        return {}
    # A worker that is older than the job's agent lacks the script. Open MPI also passes this text
    # on between double quotes, so it can hold neither those nor a dollar sign.
    return {name: f"test -r {script} && . {script} ; {daemon}" for name, daemon in _DAEMONS.items()}


def _parameter_files(command: list[str], environment: dict[str, str]) -> list[str]:
    """The texts of the files whose settings a variable would override."""
    home = os.path.expanduser("~")
    paths = [f"{home}/.openmpi/mca-params.conf", f"{home}/.prte/mca-params.conf"]
    directories = ["/etc/openmpi", "/etc/prte"]
    for program in (command[0], *(f"{each}/mpirun" for each in os.get_exec_path(environment))):
        directories.append(os.path.dirname(os.path.dirname(os.path.realpath(program))) + "/etc")
    paths += [f"{directory}/{name}" for directory in directories for name in _FILES]
    for name, value in environment.items():
        if re.search("_MCA_mca_(base_)?param_file", name):
            paths += re.split("[,:]", value)
    texts = []
    for path in filter(os.path.isfile, paths):
        with suppress(OSError):
            texts.append(read(path).decode(errors="replace"))
    return texts
