"""random_masks.py SEED COUNT: compares doctor's reading of random CUDA masks with libcuda's, and prints those that differ."""

import json
import os
import random
import subprocess
import sys

ODD = [
    "",
    " ",
    "-1",
    "all",
    "none",
    "NoDevFiles",
    "GPU-",
    "GPU-0",
    "8",
    "99",
    "4294967297",
    "0x1",
    "0-3",
    "[0",
    "1]",
]


def output_of(*command, mask=None):
    environment = os.environ if mask is None else {**os.environ, "CUDA_VISIBLE_DEVICES": mask}
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True).stdout


def by_cuda(mask):
    return [word for word in output_of("gpufence-cuda-probe", mask=mask).split() if word.startswith("GPU-")]


def by_doctor(mask):
    gpus = json.loads(output_of("gpufence", "doctor", "--json", mask=mask))["gpus"]
    return [id for _, id in sorted((gpu["index"], gpu["id"]) for gpu in gpus if gpu["index"] is not None)]


def index(dice):
    return dice.choice(["", "", "", "", "", " ", "\t", "+", "-", "0", '"']) + str(
        dice.randrange(reachable + 1)
    )


def uuid(dice):
    start = dice.choice(uuids)[: dice.choice([5, 6, 7, 8, 12, 13, 20, 39, 40, 40])]
    cut = dice.randrange(4, len(start) + 1)
    odd = [
        start.upper(),
        start.lower(),
        " " + start,
        "GPU-" + start[4:].replace("-", ""),
        f"{start[:cut]}-{start[cut:]}",
    ]
    return dice.choice([start] * 8 + odd)


def random_mask(dice):
    usual = dice.choice([index, uuid])
    kinds = dice.choices(
        [usual, index, uuid, lambda dice: dice.choice(ODD)], [12, 1, 1, 1], k=dice.randint(1, 4)
    )
    return ",".join(kind(dice) + dice.choice([""] * 12 + [" ", "\r", "x", "0", ".5", " 1"]) for kind in kinds)


uuids = [gpu["id"] for gpu in json.loads(output_of("gpufence", "doctor", "--json"))["gpus"]]
reachable = len(by_cuda(None))
dice = random.Random(int(sys.argv[1]))
outcomes = set()
for _ in range(int(sys.argv[2])):
    mask = random_mask(dice)
    expected, got = by_cuda(mask), by_doctor(mask)
    outcomes.add(min(len(expected), 2))
    if got != expected:
        print(f"{mask!r}: CUDA has {[id[:8] for id in expected]}, doctor says {[id[:8] for id in got]}")
assert outcomes == {0, 1, 2}, "the masks should give no GPU, one, and several"
