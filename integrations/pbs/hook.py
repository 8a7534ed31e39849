"""gpufence's PBS hook. It only passes events to pbs-helper; 'gpufence setup pbs' installs it.

This must run on Python 3.6.
"""

import os
import subprocess
from pathlib import Path

import pbs

HELPER = "@helper@"


class Refusal(Exception):
    """Why the event cannot go ahead, in words for the user."""


def awaits_driver(device: Path) -> bool:
    """Whether a PCI device is a GPU of NVIDIA's or AMD's that no other driver (vfio-pci) has taken."""
    driver = device / "driver"
    if driver.is_symlink() and driver.resolve().name not in ("nvidia", "amdgpu"):
        return False
    vendor, kind = ((device / name).read_text() for name in ("vendor", "class"))
    return vendor.startswith(("0x10de", "0x1002")) and kind.startswith(("0x03", "0x12"))


def has_gpu() -> bool:
    """Tell a GPU node from the others, also before its driver has loaded: PBS runs a hook on all of them."""
    return (
        os.path.exists("/proc/driver/nvidia")
        or any(Path("/dev/dri").glob("render*"))
        or any(map(awaits_driver, Path("/sys/bus/pci/devices").glob("*")))
    )


def ask_helper(*arguments: object, entries: str = "") -> str:
    """Run the helper, in the MOM's environment. The job's variables are only its input."""
    if not os.path.exists(HELPER):
        if has_gpu():
            raise Refusal(f"{HELPER} is missing: install gpufence on this node")
        return ""
    done = subprocess.run(
        [HELPER, *map(str, arguments)],
        input=entries.encode("utf-8", "surrogateescape"),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        check=False,
    )
    if done.returncode != 0:
        lines = done.stderr.decode("ascii", "backslashreplace").splitlines()
        raise Refusal("; ".join(map(str.strip, lines)) or f"{HELPER} ended with status {done.returncode}")
    return done.stdout.decode("utf-8", "surrogateescape")


def handle(event: "pbs._Event") -> None:
    """Do what one event needs."""
    if event.type == pbs.EXECHOST_STARTUP:
        ask_helper("startup")
        return
    job = event.job
    if event.type in (pbs.EXECJOB_END, pbs.EXECJOB_ABORT):
        ask_helper("end", job.id)
        return
    facts = (job.id, job.euser, pbs.get_local_nodename(), job.exec_vnode, job.exec_host)
    if event.type == pbs.EXECJOB_ATTACH:
        ask_helper("attach", event.pid, *facts)
    elif event.type == pbs.EXECJOB_LAUNCH:
        # The hook's parent is the process that becomes the task.
        inherited = "".join(f"{name}={value}\0" for name, value in event.env.items())
        for change in ask_helper("launch", os.getppid(), *facts, entries=inherited).split("\0")[:-1]:
            name, is_set, value = change.partition("=")
            if is_set:
                event.env[name] = value.replace(",", "\\,")
            elif name in event.env:
                del event.env[name]


def main() -> None:
    """Accept or reject the event. Merely exiting, with any status, would accept it."""
    event = pbs.event()
    try:
        handle(event)
    except Exception as error:
        message = (
            f"gpufence: {error}" if isinstance(error, Refusal) else f"gpufence: the hook failed: {error!r}"
        )
        pbs.logmsg(pbs.LOG_ERROR, message)
        # A rejection at a job's end would keep later hooks from running.
        if event.type in (pbs.EXECJOB_LAUNCH, pbs.EXECJOB_ATTACH):
            if event.type == pbs.EXECJOB_LAUNCH:
                event.job.rerun()
            event.reject(message)
    event.accept()


main()
