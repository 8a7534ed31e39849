HOOK(condor_wrapper)
