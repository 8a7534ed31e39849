"""fault_sweep.py FENCE job|lease|service|queue SAMPLES ERRNO: run by faults.bats, as root on the node nvidia8.

Records the system calls of one launch. Then, for a sample of them (0 for all), launches again and has strace make that
call fail with ERRNO. The command must run fully fenced, or not run; and the next launch must succeed.
"""

import glob
import json
import os
import re
import select
import subprocess
import sys
import time
from pathlib import Path

from syscalls import TRACE, recorded_calls, stride_for, sweep

FENCE, MODE, SAMPLES, ERRNO = sys.argv[1:]
# "service" and "queue" are a job and a lease, with the faults in the service.
IN_SERVICE, LEASES = MODE in ("service", "queue"), MODE in ("lease", "queue")
USER = "user1" if FENCE in ("namespace", "landlock") or IN_SERVICE else "root"
PATIENCE = 120

GPUS = json.loads(subprocess.check_output(["gpufence", "list", "--json"]))["gpus"]
NODES = {gpu["id"]: {path.removeprefix("/dev/") for path in gpu["nodes"]} for gpu in GPUS}
IDS = list(NODES)
# With a lease, GPUs 0 and 1 are someone else's. Left over from elsewhere: two masks, and a descriptor of GPU 0.
JOB = {} if LEASES else {"_CONDOR_AssignedGPUs": f"{IDS[2]},{IDS[5]}"}
MASK = "7" if JOB else "0,1,2,3,4,5,6,7"  # outside a job it is an assignment
ENVIRONMENT = {**os.environ, **JOB, "CUDA_VISIBLE_DEVICES": MASK, "HIP_VISIBLE_DEVICES": "7"}
if MODE == "queue":
    del ENVIRONMENT["CUDA_VISIBLE_DEVICES"]  # the guard renumbers the GPUs
STRAY = os.open(GPUS[0]["nodes"][0], os.O_PATH)
REPORT = f"""[ -e /proc/self/fd/{STRAY} ] && stray=yes
echo "$GPUFENCE_FENCE|$GPUFENCE_GPUS|$CUDA_VISIBLE_DEVICES|$NVIDIA_VISIBLE_DEVICES|$HIP_VISIBLE_DEVICES|$stray"
gpufence-probe; read -r _; exit 0"""
CHOICE = ["--gpus", "2", "--wait", str(PATIENCE)] if LEASES else []
LAUNCH = ["gpufence", "run", *CHOICE, "/bin/sh", "-c", REPORT]


def status_of_lease_on(ids, wait):
    command = ["gpufence", "run", "--wait", str(wait), "--fence", "env", "-G", ids, "/bin/true"]
    return subprocess.run(command, capture_output=True).returncode


def start(command):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(command, env=ENVIRONMENT, pass_fds=[STRAY], text=True, **pipes)


def judge(launch):
    """The name of the fence, or "refused"."""
    # This also ends a command that was found wrong, which would otherwise hold up every later check.
    with launch:
        return outcome_of(launch)


def outcome_of(launch):
    report, opened = launch.stdout.readline().strip(), launch.stdout.readline().split()
    if report:
        fence, ids, cuda, nvidia, hip, stray = report.split("|")
        gpus = ids.split(",")
        assert fence in ("cgroup2", "cgroup1", "namespace", "landlock"), report
        assert len(gpus) == 2 and set(gpus) <= set(IDS[2:]), report
        assert ids == JOB.get("_CONDOR_AssignedGPUs", ids), report
        assert (cuda, nvidia, stray) == ("0,1", ids, "") and hip in ("", cuda), report
        granted = {"dri/card0"}.union(*map(NODES.get, gpus))
        assert set(opened) <= granted, (report, opened)
        # A node that is said not to exist is left closed.
        assert set(opened) == granted or ERRNO == "ENOENT", (report, opened)
        if LEASES:
            assert status_of_lease_on(gpus[-1], 0) == 75, "the command runs, but its GPU is free"
    said = launch.communicate(timeout=PATIENCE)[1]
    if report:
        assert launch.returncode == 0, (launch.returncode, said)
        return fence
    # Before the program's first open, a failure is the loader's.
    is_ours = launch.returncode in (125, 126) and said.startswith("gpufence: ")
    has_begun = re.search(r'/etc/gpufence[/"]', TRACE.read_text())
    assert is_ours or (launch.returncode != 0 and not has_begun), (launch.returncode, said)
    return "refused"


def traced_launch(*options):
    return judge(start(["strace", "-qq", "-f", "-b", "execve", "-o", TRACE, "-u", USER, *options, *LAUNCH]))


def launch_with_traced_service(*options):
    service = Path(os.environ["LAB"], "service.pid").read_text().strip()
    tracer = subprocess.Popen(
        ["strace", "-f", "-b", "execve", "-o", TRACE, "-p", service, *options], stderr=subprocess.PIPE
    )
    assert b"attached" in tracer.stderr.readline()
    launch = start(["as", USER, *LAUNCH])
    # A client asks again after a hang-up, and each new worker would meet the same fault.
    worker_failed = re.compile(rf"^(?!{service} )\d+ .*\(INJECTED\)", re.MULTILINE)
    while not select.select([launch.stdout], [], [], 0.01)[0] and not worker_failed.search(TRACE.read_text()):
        pass
    tracer.terminate()
    tracer.communicate()
    outcome = judge(launch)
    if "cannot wait for callers" in Path(os.environ["LAB"], "service.log").read_text():
        restart_service()
    return outcome


def restart_service():
    """As systemd would: the service ends when it cannot poll."""
    Path(os.environ["LAB"], "service.log").write_text("")
    lib = f"{os.environ['SOURCE']}/tests/e2e/lib"
    script = f"await() {{ until $1; do sleep 0.05; done; }}; . {lib}/service.bash; start_service"
    subprocess.run(["bash", "-c", script], check=True, timeout=PATIENCE)


def check_what_is_left():
    """The next launch meets whatever the faulty one left. Then the node is made as it was."""
    assert judge(start(["as", USER, *LAUNCH])) == FENCE
    if LEASES:
        assert status_of_lease_on("2-7", PATIENCE) == 0, "a GPU is still held"
    for cgroup in sorted(glob.glob("/sys/fs/cgroup/**/gpufence-*/", recursive=True), reverse=True):
        assert "draft" not in cgroup, cgroup
        deadline = time.monotonic() + PATIENCE
        while os.path.exists(cgroup):
            try:
                os.rmdir(cgroup)
            except OSError:
                assert time.monotonic() < deadline, f"a process is left in {cgroup}"
                time.sleep(0.01)


def our_lines():
    """Leaves out what a child does once it has loaded NVML. The stand-in makes thousands of calls."""
    in_nvml = set()
    for line in TRACE.read_text().splitlines():
        pid = line.split()[0]
        if pid not in in_nvml:
            yield line
        if "libnvidia-ml" in line:
            in_nvml.add(pid)


def main():
    attempt = launch_with_traced_service if IN_SERVICE else traced_launch
    assert attempt() == FENCE
    calls = recorded_calls(our_lines())
    if MODE != "job":
        # Linux frees a descriptor even when close fails. strace does not, and would leave a lock held.
        calls = [call for call in calls if call[0] != "close"]
    check_what_is_left()
    stride = stride_for(calls, int(SAMPLES))
    # Some calls of the service and of a keeper come from the clock, and need not come again.
    arriving = 0.9 if MODE == "job" else 0.5
    outcomes = sweep(f"{FENCE} {MODE}", calls, stride, ERRNO, attempt, check_what_is_left, arriving)
    assert len(outcomes) > 1, "the faults did not arrive"


main()
