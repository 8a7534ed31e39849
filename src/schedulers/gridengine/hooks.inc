HOOK(gridengine_shepherd)
HOOK(gridengine_refusal)
