// Every scheduler, by the name of its folder here. Help and reports list them in this order.
SCHEDULER(slurm)
SCHEDULER(htcondor)
SCHEDULER(pbs)
SCHEDULER(lsf)
SCHEDULER(torque)
SCHEDULER(flux)
SCHEDULER(gridengine)
