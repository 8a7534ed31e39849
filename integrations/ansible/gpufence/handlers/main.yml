- name: Restart slurmd
  ansible.builtin.service:
    name: slurmd
    state: restarted
  when: gpufence_restart | bool

- name: Reconfigure HTCondor
  ansible.builtin.command: condor_reconfig
  changed_when: true
  when: gpufence_restart | bool

- name: Restart JupyterHub
  ansible.builtin.service:
    name: jupyterhub
    state: restarted
  when: gpufence_restart | bool
