HOOK(lsf_starter)
