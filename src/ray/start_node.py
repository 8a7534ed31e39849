"""Runs `ray start` for one node of `gpufence ray`; on the head it also checks every node.

    python start_node.py FOLDER NODES ARGUMENTS_OF_RAY_START...

FOLDER is Ray's temporary folder.
NODES is the size of the cluster on the head, and 0 elsewhere. Events (see messages.h) go to
standard output, and all that Ray prints to standard error. This runs in the user's own Python,
so it keeps to what 3.8 has.
"""

from __future__ import annotations

import ctypes
import importlib.util
import json
import os
import socket
import sys
import time
import traceback
from pathlib import Path
from typing import Any

POLL_SECONDS = 0.02


def announce(channel: int, event: str, **facts: object) -> None:
    os.write(channel, f"@gpufence {json.dumps({'event': event, **facts})}\n".encode())


def library_problem(name: str) -> str:
    """Why CUDA's driver library is of no use here, or "". Wakes no GPU."""
    try:
        status = ctypes.CDLL(name).cuDriverGetVersion(ctypes.byref(ctypes.c_int()))
    except (OSError, AttributeError) as error:
        return str(error)
    return f"{name} gives error {status}, as the CUDA toolkit's stub does" if status else ""


def look_around() -> dict[str, object]:
    """What a worker finds of the things that its raylet was meant to have."""
    wanted = json.loads(os.environ["GPUFENCE_RAY_NEEDS"])
    return {
        "gpus": len(importlib.import_module("ray").get_gpu_ids()),
        "closed": [path for path in wanted["devices"] if not os.access(path, os.R_OK)],
        "library": library_problem(wanted["library"]) if wanted["library"] else "",
    }


def await_address(folder: Path) -> str:
    """`ray start` writes this file as its last step."""
    file = folder / "ray_current_cluster"
    while not (file.exists() and (address := file.read_text().strip())):
        time.sleep(POLL_SECONDS)
    return address


def start_check(ray: Any, node: dict[str, Any]) -> object:
    place = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
    gpus = node["Resources"].get("GPU", 0)
    return ray.remote(num_cpus=0, num_gpus=gpus, scheduling_strategy=place)(look_around).remote()


def check_cluster(ray: Any, channel: int, folder: Path, size: int) -> None:
    address = await_address(folder)
    announce(channel, "listening", address=address)
    ray.init(address=address, log_to_driver=False)
    joined: set[str] = set()
    checks: dict[object, str] = {}
    while len(joined) < size or checks:
        for node in ray.nodes() if len(joined) < size else []:
            if node["Alive"] and node["NodeName"] not in joined:
                joined.add(node["NodeName"])
                checks[start_check(ray, node)] = node["NodeName"]
                announce(channel, "joined", node=node["NodeName"])
        if not checks:
            time.sleep(5 * POLL_SECONDS)
            continue
        for check in ray.wait(list(checks), timeout=5 * POLL_SECONDS)[0]:
            name = checks.pop(check)
            try:
                announce(channel, "checked", node=name, **ray.get(check))
            except ray.exceptions.RayError as error:
                announce(channel, "failed", node=name, cause=str(error).strip()[-500:])
    ray.shutdown()


def head_ports() -> list[str]:
    """Options for the ports that Ray will not choose by itself."""
    with socket.socket() as dashboard, socket.socket() as client:
        dashboard.bind(("", 0))
        client.bind(("", 0))
        options = [f"--dashboard-port={dashboard.getsockname()[1]}"]
        # Ray starts this server if and only if it has gRPC, and refuses the option otherwise.
        if importlib.util.find_spec("grpc"):
            options.append(f"--ray-client-server-port={client.getsockname()[1]}")
        return options


def add_hip_mask() -> None:
    """Ray refuses AMD's lower mask without HIP's, which counts what the lower one leaves."""
    if "ROCR_VISIBLE_DEVICES" in os.environ:
        count = len(os.environ["ROCR_VISIBLE_DEVICES"].split(","))
        os.environ.setdefault("HIP_VISIBLE_DEVICES", ",".join(map(str, range(count))))


def main() -> None:
    folder, size, *arguments = sys.argv[1:]
    is_head = int(size) > 0
    channel = os.dup(1)
    os.dup2(2, 1)
    add_hip_mask()
    try:
        ray = importlib.import_module("ray")
    except ImportError as error:
        sys.exit(f"{sys.executable} cannot import Ray: {error}")
    # After the import, which takes a second, and before Ray has any thread.
    if is_head and os.fork() == 0:
        try:
            check_cluster(ray, channel, Path(folder), int(size))
        except Exception as error:  # noqa: BLE001
            traceback.print_exc()
            announce(channel, "failed", cause=repr(error)[-500:])
        os._exit(0)
    os.close(channel)
    sys.argv = ["ray", "start", *(head_ports() if is_head else []), *arguments]
    importlib.import_module("ray.scripts.scripts").main()


if __name__ == "__main__":
    main()
