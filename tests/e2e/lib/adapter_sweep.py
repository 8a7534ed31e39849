"""adapter_sweep.py FENCE condor|pbs SAMPLES ERRNO: run by faults.bats, as root on the node nvidia8.

As fault_sweep.py, for HTCondor's wrapper and for the PBS helper. The job must have its GPUs, or not start.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from syscalls import TRACE, recorded_calls, stride_for, sweep

_, PART, SAMPLES, ERRNO = sys.argv[1:]
PATIENCE = 120
LIBEXEC = Path(os.environ["BUILD"], "libexec/gpufence")
PBS_HOME = Path(os.environ["LAB"], "pbs")
GPUS = json.loads(subprocess.check_output(["gpufence", "list", "--json"]))["gpus"]
NODES = {gpu["id"]: {path.removeprefix("/dev/") for path in gpu["nodes"]} for gpu in GPUS}
PIPES = {"capture_output": True, "text": True, "timeout": PATIENCE}


def judge(ids, mask, opened):
    assert len(ids) == 2 and mask == "0,1", (ids, mask)
    granted = {"dri/card0"}.union(*map(NODES.get, ids))
    assert opened == granted or (ERRNO == "ENOENT" and opened < granted), (ids, opened)
    return "fenced"


def condor_job(*options):
    assigned = ",".join(list(NODES)[2:4])
    slot = {"_CONDOR_AssignedGPUs": assigned, "CUDA_VISIBLE_DEVICES": assigned}
    job = ["/bin/sh", "-c", 'echo "$GPUFENCE_GPUS $CUDA_VISIBLE_DEVICES"; gpufence-probe']
    command = ["strace", "-qq", "-o", TRACE, "-u", "user1", *options, LIBEXEC / "condor-wrapper", *job]
    done = subprocess.run(command, env={**os.environ, **slot}, **PIPES)
    if not done.stdout:
        assert done.returncode != 0, done
        return "refused"
    ids, mask, *opened = done.stdout.split()
    assert ids == assigned, done
    return judge(ids.split(","), mask, set(opened))


def pbs_job(*options):
    helper = LIBEXEC / "pbs-helper"
    waits = ["as", "user1", "sh", "-c", "echo; read -r _ && exec gpufence-probe"]
    with subprocess.Popen(waits, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as task:
        task.stdout.readline()
        facts = [str(task.pid), "1.server", "user1", "gpunode", "(gpunode:ngpus=2)", "gpunode/0"]
        command = ["strace", "-qq", "-o", TRACE, *options, helper, "launch", *facts]
        done = subprocess.run(command, input="", **PIPES)
        opened = task.communicate("\n" if done.returncode == 0 else "")[0].split()
    assert subprocess.run([helper, "end", "1.server"], **PIPES).returncode == 0
    assert not list(Path("/run/gpufence/holds").glob("pbs-*")), "the job has ended, and its hold is left"
    if done.returncode != 0:
        return "refused"
    variables = dict(entry.split("=", 1) for entry in done.stdout.split("\0") if "=" in entry)
    return judge(variables["GPUFENCE_GPUS"].split(","), variables["CUDA_VISIBLE_DEVICES"], set(opened))


def main():
    attempt = condor_job if PART == "condor" else pbs_job
    if PART == "pbs":
        (PBS_HOME / "mom_priv/jobs").mkdir(parents=True)
        (PBS_HOME / "mom_priv/jobs/1.server.JB").touch()
        Path("/etc/pbs.conf").write_text(f"PBS_HOME={PBS_HOME}\n")

    def check_what_is_left():
        assert attempt() == "fenced"

    check_what_is_left()  # the first run leaves memos
    check_what_is_left()
    calls = recorded_calls(TRACE.read_text().split('execve("/bin/sh"')[0].splitlines())
    outcomes = sweep(PART, calls, stride_for(calls, int(SAMPLES)), ERRNO, attempt, check_what_is_left)
    assert len(outcomes) > 1, "the faults did not arrive"


main()
