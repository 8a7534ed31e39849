"""200 requests from four users for eight GPUs, with random kill -9 of jobs, waiters, keepers and the service.

Each job locks a file of the test's own for each of its GPUs, so a GPU that is held twice shows as a clash.
Run as root on a simulated node.
"""

import contextlib
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

REQUESTS = 200
TIME_LIMIT = 600

# One job in four leaves the work to a daemon. The locks last as long as any of its processes.
JOB = r"""
cd "$TMPDIR"
for gpu in ${GPUFENCE_GPUS//,/ }; do
  exec {lock}<"$gpu"
  flock --nonblock $lock || : >"clash.$0"
done
echo "$GPUFENCE_FENCE" >"served.$0"
if (($0 % 4)); then exec sleep 0.1; fi
setsid --fork sleep 0.1
"""


def live_keepers():
    found = subprocess.run(["pgrep", "--runstates", "R,S,D", "-x", "gpufence-lease"], capture_output=True)
    return [int(pid) for pid in found.stdout.split()]


def start_service():
    return subprocess.Popen(["gpufence", "serve"])


def submit(number, chance, ids):
    choice = ["-G", chance.choice(ids)] if number % 10 == 0 else ["-g", chance.choice("11111224")]
    command = ["as", f"user{number % 3 + 1 if number % 7 else 4}", "gpufence", "run", *choice]
    with open(f"log.{number}", "w") as log:
        return subprocess.Popen([*command, "bash", "-c", JOB, str(number)], stderr=log)


def main():
    chance = random.Random(20261225)
    listed = subprocess.check_output(["gpufence", "run", "-g", "all", "printenv", "GPUFENCE_GPUS"], text=True)
    ids = listed.strip().split(",")
    for gpu in ids:
        Path(gpu).touch(0o644)
    service = start_service() if "--service" in sys.argv else None
    jobs = [submit(number, chance, ids) for number in range(REQUESTS)]

    killed = set()
    kills = {"job": 0, "waiter": 0, "keeper": 0, "service": 0}
    deadline = time.monotonic() + TIME_LIMIT
    while alive := [number for number, job in enumerate(jobs) if job.poll() is None]:
        assert time.monotonic() < deadline, f"never served: {alive}"
        time.sleep(0.05)
        kind = chance.choice(list(kills))
        if kind == "keeper":
            for pid in live_keepers()[:2]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
                    kills[kind] += 1
        elif kind == "service":
            if service and kills[kind] < 10:
                service.kill()
                service.wait()
                service = start_service()
                kills[kind] += 1
        elif kills[kind] < 20:
            victims = [n for n in alive if Path(f"served.{n}").exists() == (kind == "job")]
            if victims:
                victim = chance.choice(victims)
                jobs[victim].kill()
                killed.add(victim)
                kills[kind] += 1

    assert not list(Path().glob("clash.*")), "a GPU was held twice"
    for number in set(range(REQUESTS)) - killed:
        assert jobs[number].returncode == 0, Path(f"log.{number}").read_text()
        assert Path(f"served.{number}").exists(), number
    assert all(kills[kind] for kind in ("job", "waiter", "service" if service else "keeper")), kills
    fences = {path.read_text().strip() for path in Path().glob("served.*")}
    assert any(fence.startswith("cgroup") for fence in fences) == bool(service), fences

    subprocess.run(["gpufence", "run", "-g", "all", "--wait", "60", "true"], check=True)
    # A keeper that has only just been started does not have its name yet.
    deadline = time.monotonic() + 60
    while left := live_keepers() or list(Path("/dev/shm").glob("gpufence-*")):
        assert time.monotonic() < deadline, f"keepers or records are left: {left}"
        time.sleep(0.05)
    if service:
        service.terminate()
    print(kills)


main()
