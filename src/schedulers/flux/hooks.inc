HOOK(flux_prolog)
HOOK(flux_epilog)
HOOK(flux_starter)
