"""Random requests, kills and restarts of the service. Run as root on the node nvidia8.

After each step it takes the ledger's lock, and compares the ledger with what each launch was told and with what
the kernel permits each user. Launches speak the protocol themselves, so that a step takes milliseconds.
"""

import collections
import contextlib
import fcntl
import json
import os
import random
import resource
import select
import signal
import socket
import subprocess
import time
from pathlib import Path

SEED, STEPS, PATIENCE = 20270102, 2000, 120
USERS = range(61001, 61005)
RUN = Path("/run/gpufence")
RLIMIT_LOCKS = 10
LISTED = json.loads(subprocess.check_output(["gpufence", "list", "--json"]))["gpus"]
NODES = {gpu["pci"]: gpu["nodes"] for gpu in LISTED}


def ask(**keys):
    """The service's answers, until it hangs up."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
        connection.connect(str(RUN / "socket"))
        connection.send(json.dumps({**json.loads(connection.recv(4096)), **keys}).encode())
        while packet := connection.recv(65536):
            yield json.loads(packet)


def start_as(uid, work):
    """A process that does `work(channel)`, and the other end of that channel."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    if pid := os.fork():
        theirs.close()
        ours.settimeout(PATIENCE)
        return pid, ours
    try:
        os.setgroups([])
        os.setgid(uid)
        os.setuid(uid)
        work(theirs)
    finally:
        os._exit(1)


def probe(channel):
    while channel.recv(1):
        opened = [path for paths in NODES.values() for path in paths if os.access(path, os.W_OK)]
        channel.send(json.dumps(opened).encode())


class Launch:
    """Asks for a lease, and again after a restart. With one, it stays until it is killed."""

    def __init__(self, uid, mark, need):
        self.uid, self.mark, self.need, self.gpus = uid, mark, need, None
        self.id = f"{mark & 0xFFFFFFFF:08x}"
        self.pid, self.channel = start_as(uid, self.work)

    def work(self, channel):
        while True:
            with contextlib.suppress(OSError, ValueError):
                for answer in ask(ask="lease", mark=self.mark, **self.need):
                    channel.send(json.dumps(answer).encode())
                    if "granted" in answer:
                        resource.setrlimit(RLIMIT_LOCKS, (self.mark, self.mark))
                    if "place" not in answer:
                        signal.pause()
            time.sleep(0.02)

    def listen(self):
        answer = json.loads(self.channel.recv(65536))
        assert "error" not in answer, answer
        self.gpus = answer.get("granted")

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        self.channel.close()


@contextlib.contextmanager
def locked_ledger():
    with open(RUN / "ledger.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def records(pattern):
    found = {}
    for path in RUN.glob(pattern):
        with contextlib.suppress(FileNotFoundError):
            record = json.loads(path.read_text())
            found[record["id"]] = record
    return found


def start_service():
    service = subprocess.Popen(["gpufence", "serve"])
    while True:
        assert service.poll() is None
        with contextlib.suppress(OSError, ValueError, StopIteration):
            next(ask(ask="look"))
            return service
        time.sleep(0.01)


def compare(launches, probes):
    for channel in select.select([launch.channel for launch in launches], [], [], 0)[0]:
        next(launch for launch in launches if launch.channel is channel).listen()
    with locked_ledger():
        leases = records("holds/lease-*.json")
        for channel in probes.values():
            channel.send(b"?")
        opened = {uid: json.loads(channel.recv(65536)) for uid, channel in probes.items()}
    held = [(gpu, lease["uid"]) for lease in leases.values() for gpu in lease["gpus"]]
    holders = dict(held)
    assert len(holders) == len(held), f"a GPU is held twice: {held}"
    for uid in USERS:
        permitted = [path for gpu, paths in NODES.items() for path in paths if holders.get(gpu, uid) == uid]
        assert opened[uid] == permitted, (uid, holders, opened[uid])
    for launch in launches:
        if launch.gpus:
            assert (leases[launch.id]["uid"], leases[launch.id]["gpus"]) == (launch.uid, launch.gpus)
            assert len(launch.gpus) == launch.need["count"] and set(launch.gpus) <= set(*launch.need["pools"])
    return leases


def places(launches):
    tickets = records("queue/*.json")
    return {
        x.id: [tickets[x.id][k] for k in ("round", "repeat", "arrival")] for x in launches if x.id in tickets
    }


def restart(service, chance, launches, probes):
    before = places(launches)
    if chance.random() < 0.5:
        service.send_signal(chance.choice([signal.SIGKILL, signal.SIGTERM]))
        service.wait()
    else:
        # Not in the middle of a change, so the guard must be right without it.
        with locked_ledger():
            service.kill()
            service.wait()
        if launches:
            launches.pop(chance.randrange(len(launches))).kill()
        compare(launches, probes)
    service = start_service()
    after, leases = places(launches), compare(launches, probes)
    for launch in launches:
        assert launch.id in leases or after[launch.id] == before[launch.id], "a place was lost"
    return service


def main():
    chance = random.Random(SEED)
    # With no CUDA process, the service need not start its monitor before each grant.
    Path("/sys/module/nvidia_uvm").mkdir(parents=True, exist_ok=True)
    Path("/sys/module/nvidia_uvm/refcnt").write_text("0\n")
    probes = {uid: start_as(uid, probe)[1] for uid in USERS}
    service, launches, granted, steps = start_service(), [], set(), collections.Counter()
    for _ in range(STEPS):
        step = (
            "restart" if chance.random() < 0.01 else "kill" if chance.randrange(20) < len(launches) else "ask"
        )
        steps[step] += 1
        if step == "restart":
            service = restart(service, chance, launches, probes)
        elif step == "kill":
            launches.pop(chance.randrange(len(launches))).kill()
        else:
            count, by_name = chance.choice([1, 1, 1, 1, 2, 4]), chance.random() < 0.3
            pool = sorted(chance.sample(list(NODES), count if by_name else len(NODES)))
            need = {"count": count, "pools": [pool], "by_name": by_name}
            launches.append(Launch(chance.choice(USERS), (1 << 61) + chance.getrandbits(60), need))
            launches[-1].listen()
        granted |= compare(launches, probes).keys()

    # Everyone who is left is served in the end, and then every GPU is open again.
    deadline = time.monotonic() + PATIENCE
    while compare(launches, probes) or launches:
        assert time.monotonic() < deadline, [vars(launch) for launch in launches]
        for launch in [launch for launch in launches if launch.gpus]:
            launches.remove(launch)
            launch.kill()
    service.terminate()
    assert len(granted) > STEPS / 10 and steps["restart"] > 10, (len(granted), steps)
    print(f"{dict(steps)}, {len(granted)} leases")


main()
