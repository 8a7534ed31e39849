"""service_client.py BEHAVIOUR: a client of the node's own service that does what `gpufence run` never would."""

import contextlib
import itertools
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path


def connect():
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.connect("/run/gpufence/socket")
    return connection, json.loads(connection.recv(4096))["challenge"]


def request(challenge, **keys):
    return json.dumps({"schema": 1, "challenge": challenge, "gpus": [], **keys}).encode()


def ask(connection, packet):
    connection.send(packet)
    reply = json.loads(connection.recv(8192))
    print(reply.get("error") or reply["fence"], flush=True)


def ask_for_all():
    gpus = json.loads(subprocess.check_output(["gpufence", "list", "--all", "--json"]))["gpus"]
    connection, challenge = connect()
    ask(connection, request(challenge, gpus=[gpu["pci"] for gpu in gpus]))
    os.execvp("gpufence-probe", ["gpufence-probe"])


def ask_through_a_child():
    connection, challenge = connect()
    if os.fork() == 0:
        ask(connection, request(challenge))
        os._exit(0)
    os.wait()
    os.execvp("gpufence-probe", ["gpufence-probe"])


def ask_badly():
    for make in (
        lambda challenge: b"\xff{",
        lambda challenge: b"[" * 20000,
        lambda challenge: request("guess"),
        lambda challenge: request(challenge, padding="x" * 40000),
        lambda challenge: request(challenge, gpus=["../../etc/passwd"]),
    ):
        connection, challenge = connect()
        ask(connection, make(challenge))
    os.execvp("gpufence-probe", ["gpufence-probe"])


def stay_silent():
    connection, _ = connect()
    print("hung up" if connection.recv(1) == b"" else "answered")


def flood():
    """Keeps hundreds of silent connections open, and asks without pause on others."""
    silent = []
    while True:
        silent = [*silent[-900:], connect()[0]]
        connection, challenge = connect()
        connection.send(request(challenge, gpus=["nowhere"]))
        silent.append(connection)
        if len(silent) > 900:
            Path("flooding").touch()


GPU = "0000:07:00.0"
NEED = {"count": 1, "pools": [[GPU]], "by_name": True}
SOUND = {
    "fence": {"gpus": [GPU]},
    "lease": {**NEED, "mark": 1 << 61},
    "foresee": NEED,
    "fenced": {"fence": "env"},
    "containers": {"kind": "lease", "id": "0"},
    "reserve": {"gpus": [GPU], "since": 0, "until": int(time.time()) + 600},
    "cancel": {"id": "0"},
    "look": {},
}


def answer_to(**keys):
    connection, challenge = connect()
    connection.send(request(challenge, **keys))
    return json.loads(connection.recv(65536))


def ask_for_lease():
    print(answer_to(ask="lease", **SOUND["lease"]))


def spoil_each_kind():
    """Each request is too large once, and has each of its keys spoilt in turn."""
    for kind, sound in SOUND.items():
        assert "larger than" in answer_to(ask=kind, **sound, name="x" * 40000)["error"], kind
        for key in sound.keys() - {"by_name", "since"}:
            for wrong in (None, -1, 1 << 70, 0.5, "../" * 100, [[]], [["nowhere"]], [[GPU] * 1000], {GPU: 1}):
                answer = answer_to(ask=kind, **{**sound, key: wrong})
                # One with no lease has no fence to note.
                assert "error" in answer or kind == "fenced", (kind, key, wrong, answer)
    assert "does not know" in answer_to(ask="unheard of")["error"]
    print(*SOUND)


def flood_each_kind():
    """Asks without pause, and reads no answer. Its GPU is held, so its requests for a lease pile up."""
    kept = []
    for number in itertools.count():
        kind = list(SOUND)[number % len(SOUND)]
        keys = {"lease": {"mark": (1 << 61) + number}, "reserve": {"until": 1}}.get(kind, {})
        with contextlib.suppress(OSError, ValueError):  # the service hangs up on the oldest
            connection, challenge = connect()
            connection.send(request(challenge, ask=kind, **{**SOUND[kind], **keys}))
            kept = [*kept[-900:], connection]
        if number == 900:
            Path("flooding").touch()


def activate():
    """Passes the service a listening socket, as systemd does."""
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind("/run/gpufence/socket")
    os.chmod("/run/gpufence/socket", 0o666)
    listener.listen()
    while not Path("go").exists():
        time.sleep(0.02)
    os.set_inheritable(os.dup2(listener.fileno(), 3), True)
    os.execvpe(
        "gpufence", ["gpufence", "serve"], {**os.environ, "LISTEN_FDS": "1", "LISTEN_PID": str(os.getpid())}
    )


globals()[sys.argv[1]]()
