"""A stand-in for the module that PBS gives a hook. It behaves as OpenPBS 23.06's was seen to (pbs_real.bats).

Run as a program, it is pbs_python: it reads an event as JSON, runs the hook, and prints the outcome.
"""

import json
import re
import runpy
import sys

EXECJOB_END, EXECJOB_LAUNCH, EXECHOST_STARTUP, EXECJOB_ATTACH, EXECJOB_ABORT = (1 << n for n in range(5))
LOG_ERROR = 6


class _Text:
    """exec_vnode and exec_host are objects that only print as strings."""

    def __init__(self, text):
        self._text = text

    def __str__(self):
        return self._text


class _Job:
    def __init__(self, facts):
        self.id, self.euser = facts["id"], facts["user"]
        self.exec_vnode, self.exec_host = _Text(facts["exec_vnode"]), _Text(facts["exec_host"])

    def rerun(self):
        _outcome["rerun"] = True


class _Event:
    def __init__(self, facts):
        self.type = globals()[facts["event"].upper()]
        if self.type != EXECHOST_STARTUP:
            self.job = _Job(facts)
        if self.type == EXECJOB_ATTACH:
            self.pid = facts["pid"]
        if self.type == EXECJOB_LAUNCH:
            self.env = {name: value.replace(",", "\\,") for name, value in facts["env"].items()}

    def accept(self):
        raise SystemExit

    def reject(self, message=""):
        _outcome["rejection"] = message
        raise SystemExit


def event():
    return _event


def get_local_nodename():
    return "gpunode"


def logmsg(_level, message):
    print("mom log:", message, file=sys.stderr)


if __name__ == "__main__":
    sys.modules["pbs"] = sys.modules[__name__]
    _outcome = {}
    _event = _Event(json.load(sys.stdin))
    try:
        runpy.run_path(sys.argv[1])
    except SystemExit:
        pass  # whatever the status, that accepts the event
    # The variables go back to the MOM as one comma list, where a bare comma ends a value.
    _outcome["env"] = {
        name: re.split(r"(?<!\\),", value)[0].replace("\\,", ",")
        for name, value in getattr(_event, "env", {}).items()
    }
    json.dump(_outcome, sys.stdout)
