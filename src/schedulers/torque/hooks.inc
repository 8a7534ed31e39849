HOOK(torque_prologue)
HOOK(torque_epilogue)
HOOK(torque_starter)
