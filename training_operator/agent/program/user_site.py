"""Loads the hook from Python's user site, for a script that has replaced PYTHONPATH.

The agent sets PYTHONUSERBASE, which hides the real user site. So this puts the real one back, for
imports and for `pip install --user`. Like sitecustomize.py, it is valid in any version of Python.
"""

import os
import site
import sys

SITE = os.path.dirname(os.path.realpath(__file__))
HOOK = os.path.dirname(SITE)


def restore_user_site():
    import sysconfig

    ours = os.environ.pop("PYTHONUSERBASE")
    try:
        site.USER_BASE = site.USER_SITE = None
        site.addusersitepackages(None)
        sysconfig._getuserbase = site.getuserbase
    finally:
        # The children of this process need the hook too.
        os.environ["PYTHONUSERBASE"] = ours


if __name__ == "_training_agent_site":
    try:
        # Python goes on to import the first `sitecustomize` on this path.
        sys.path[:] = [HOOK] + [entry for entry in sys.path if os.path.realpath(entry) != SITE]
        if os.path.dirname(os.path.realpath(os.environ["PYTHONUSERBASE"])) == HOOK:
            restore_user_site()
    except Exception:
        pass
