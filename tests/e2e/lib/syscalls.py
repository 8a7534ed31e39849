"""What the sweeps share: reading strace's record, and making each call in it fail in turn."""

import re
from collections import Counter
from pathlib import Path

TRACE = Path("trace")
# Their callers have no failure to look for. glibc's fork restores a mask that rt_sigprocmask must have filled in.
CANNOT_FAIL = re.compile(
    r"get(e?[ug]id|p?pid|tid)|exit(_group)?|brk|umask|alarm|restart_syscall|rt_sigprocmask"
)


def recorded_calls(lines):
    """Each call as its name and its number among those of that name, which strace counts by process."""
    counts, calls = Counter(), {}
    for pid, name in re.findall(r"^(\d* *)(\w+)\(", "\n".join(lines), re.MULTILINE):
        counts[pid, name] += 1
        if not CANNOT_FAIL.fullmatch(name):
            calls[name, counts[pid, name]] = None
    calls.pop(("execve", 1), None)  # strace's own
    return list(calls)


def stride_for(calls, samples):
    return max(len(calls) // samples, 1) if samples else 1


def sweep(title, calls, stride, errno, attempt, check_what_is_left, arriving=0.9):
    """Gives `attempt` strace's options for each fault, and counts what it returns."""
    outcomes, injected, failures = Counter(), 0, 0
    for name, number in calls[::stride]:
        try:
            outcomes[attempt("-e", f"inject={name}:error={errno}:when={number}")] += 1
            injected += "(INJECTED)" in TRACE.read_text()
            check_what_is_left()
        except AssertionError as problem:
            failures += 1
            print(f"{name} number {number} gave {errno}: {problem!r}")
            print(*re.findall(r".*\(INJECTED\)", TRACE.read_text()), sep="\n", flush=True)
    print(f"{title}: {len(calls)} calls, {injected} faults injected: {dict(outcomes)}")
    assert failures == 0
    assert injected >= arriving * outcomes.total(), "the faults did not arrive"
    return outcomes
