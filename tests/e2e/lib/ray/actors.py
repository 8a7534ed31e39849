"""A user's script: actors.py NODES COMMAND

Waits for that many nodes, starts an actor with num_gpus=1 for each GPU, and has each run the shell command.
Prints "NODE: OUTPUT" for each actor, sorted, then each node's counts.
"""

import os
import subprocess
import sys
import time

import ray


@ray.remote(num_cpus=0, num_gpus=1)
class Actor:
    def run(self, command):
        output = " | ".join(subprocess.getoutput(command).splitlines())
        return f"{os.environ.get('SLURMD_NODENAME', 'here')}: {output}"


ray.init(address=os.environ["RAY_ADDRESS"], logging_level="ERROR", log_to_driver=False)
while len(ray.nodes()) < int(sys.argv[1]):
    time.sleep(0.1)
counts = sorted((int(node["Resources"].get("GPU", 0)), int(node["Resources"]["CPU"])) for node in ray.nodes())
actors = [Actor.remote() for gpus, _ in counts for _ in range(gpus)]
print(*sorted(ray.get([actor.run.remote(sys.argv[2]) for actor in actors])), sep="\n")
print(*(f"{gpus} GPU {cpus} CPU" for gpus, cpus in counts), sep=", ")
