- name: Give each notebook server its own GPUs
  ansible.builtin.blockinfile:
    path: "{{ gpufence_jupyterhub_file }}"
    marker: "# {mark} gpufence"
    block: "{{ gpufence_lines.stdout_lines | reject('match', '#') | join('\n') }}"
  notify: Restart JupyterHub
