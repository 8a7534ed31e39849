"""slurm_sweep.py prolog|task|module|helper STRIDE ERRNO: run by slurm_faults.bats, as root on the node nvidia8.

As fault_sweep.py, for one process of a real Slurm or sshd. The process waits at its gate until strace has attached.
The task or login must then have exactly its job's GPU, or not start. Job 1 is user1's.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from syscalls import TRACE, recorded_calls, sweep

PART, STRIDE, ERRNO = sys.argv[1:]
PATIENCE = 120
GATE, OPEN, SEEN = Path(f"gate.{PART}"), Path(f"gate.{PART}.open"), Path("seen").absolute()
REPORT = f"{os.environ['REPORT']} >{SEEN}"
LAUNCH = {
    "prolog": ["srun", "--gres=gpu:1", "sh", "-c", REPORT],
    "task": ["srun", "--jobid=1", "sh", "-c", REPORT],
}.get(PART, ["ssh", "-n", "unadopted", REPORT])


def parts_of(report):
    nodes, variables = report.split(" [")
    return set(nodes.split()), variables.strip()


OWN, NONE = (parts_of(os.environ[name]) for name in ("WITH_ITS_GPU", "WITH_NO_GPU"))


def attempt(*options):
    SEEN.unlink(missing_ok=True)
    launch = subprocess.Popen(["as", "user1", *LAUNCH], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    pid = GATE.read_text().strip()
    until_exec = ["-b", "execve"] if PART == "task" else []
    command = ["strace", "-o", TRACE, "-p", pid, *until_exec, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as tracer:
        assert b"attached" in tracer.stderr.readline()
        OPEN.write_text("\n")
        said = launch.communicate(timeout=PATIENCE)[0]
        tracer.terminate()
    if not SEEN.exists():
        assert launch.returncode != 0, said
        return "refused"
    nodes, variables = parts_of(SEEN.read_text())
    if (nodes, variables) == OWN:
        return "fenced"
    # A GPU that cannot be described, or a job that cannot be found, leaves less open, and never more.
    assert nodes <= OWN[0] and variables in (OWN[1], NONE[1]), (nodes, variables, said)
    return "fenced with less"


def our_calls():
    """Leaves out the gate's calls, and what the daemon does once gpufence has returned."""
    first, last = {
        "prolog": ("libgpufence_slurm", "/holds|rename"),
        "task": ("libgpufence_slurm", r'access\("/dev/'),
        "module": ("/etc/gpufence", "wait4.*WNOHANG"),
        "helper": ("/etc/gpufence", r"write\(1,"),
    }[PART]
    lines = TRACE.read_text().splitlines()
    start = min(i for i, line in enumerate(lines) if re.search(first, line))
    end = max(i for i, line in enumerate(lines) if re.search(last, line))
    before = recorded_calls(lines[:start])
    return [call for call in recorded_calls(lines[: end + 1]) if call not in before]


def check_what_is_left():
    assert subprocess.check_output(["sinfo", "-h", "-o", "%E"]).strip() == b"none", "the node is drained"


os.mkfifo(GATE)
os.mkfifo(OPEN)
assert attempt() == "fenced"
outcomes = sweep(PART, our_calls(), int(STRIDE), ERRNO, attempt, check_what_is_left)
assert attempt() == "fenced"
GATE.unlink()
# A job with no record goes by Slurm's variables, so the prolog's faults need not show.
assert PART == "prolog" or "refused" in outcomes, "the faults did not arrive"
