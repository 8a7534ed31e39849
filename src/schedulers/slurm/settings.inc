SETTING("slurm.allocation_shell", switches, "true or false")
