"""Gives each notebook server its own GPUs. `gpufence setup jupyterhub` prints the lines that load this."""

import asyncio
import inspect
from pathlib import Path
from typing import Any, Callable, Union

BUSY = 75
FAILED = 125
PATIENCE_SECONDS = 20  # the hub gives up after 30
PAUSE_SECONDS = 0.1


class Refused(Exception):
    """The hub shows the user this text."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.jupyterhub_message = message


async def result_of(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def is_still_gpufence(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/comm").read_text().startswith("gpufence")
    except OSError:
        return False


async def raise_if_refused(spawner: Any, gpus: int) -> None:
    """The hub itself would only wait for the port, and then say that the server did not respond."""
    for _ in range(int(PATIENCE_SECONDS / PAUSE_SECONDS)):
        # gpufence either exits or becomes the server. One that has exited keeps its name until it is polled.
        await asyncio.sleep(PAUSE_SECONDS)
        is_undecided = is_still_gpufence(getattr(spawner, "pid", 0))
        status = await result_of(spawner.poll())
        if status == BUSY:
            lack = "No GPU is free" if gpus == 1 else f"Fewer than {gpus} GPUs are free"
            raise Refused(f"{lack} on this machine. Try again later, or stop another server of yours.")
        if status == FAILED:
            raise Refused("gpufence could not give this server its GPUs. The hub's log says why.")
        if status is not None or not is_undecided:
            return


def configure(config: Any, program: str, gpus: Union[int, Callable[[Any], int]] = 1) -> None:
    """`gpus` may be a function of the spawner. A pre_spawn_hook that was set before this call still runs."""
    earlier_hook = config.Spawner.get("pre_spawn_hook")

    async def give_gpus(spawner: Any) -> None:
        if callable(earlier_hook):
            await result_of(earlier_hook(spawner))
        count = gpus(spawner) if callable(gpus) else gpus
        choice = ["--gpus", str(count), "--wait", "0"] if count else ["--gpu-ids", "none"]

        # The hub may use the spawner again, so its command is changed for this start only.
        async def start() -> Any:
            command = spawner.cmd
            spawner.cmd = [program, "run", *choice, "--", *command]
            try:
                address = await result_of(type(spawner).start(spawner))
            finally:
                spawner.cmd = command
            await raise_if_refused(spawner, count)
            return address

        spawner.start = start

    config.Spawner.pre_spawn_hook = give_gpus
