# Where gpufence is installed on the nodes. The role does not install it.
gpufence_program: gpufence
# Names that `gpufence setup` takes.
gpufence_setups: []
# "enforce", "report" or "off". Empty leaves the mode as it is.
gpufence_mode: ""
# Whether to restart a daemon whose settings have changed.
gpufence_restart: true

gpufence_slurm_plugstack: /etc/slurm/plugstack.conf
gpufence_condor_file: /etc/condor/config.d/99-gpufence.conf
gpufence_jupyterhub_file: /etc/jupyterhub/jupyterhub_config.py
