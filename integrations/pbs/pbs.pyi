# The part of PBS's module that hook.py uses, for the type checker.
from typing import Dict, NoReturn

EXECHOST_STARTUP: int
EXECJOB_ABORT: int
EXECJOB_ATTACH: int
EXECJOB_END: int
EXECJOB_LAUNCH: int
LOG_ERROR: int

class _Job:
    id: str
    euser: str
    exec_host: object
    exec_vnode: object
    def rerun(self) -> None: ...

class _Event:
    type: int
    job: _Job
    pid: int
    env: Dict[str, str]
    def accept(self) -> NoReturn: ...
    def reject(self, message: str) -> NoReturn: ...

def event() -> _Event: ...
def get_local_nodename() -> str: ...
def logmsg(level: int, message: str) -> None: ...
