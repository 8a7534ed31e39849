# First in the file, because it must come before pyxis.
- name: Name the plugin in plugstack.conf
  ansible.builtin.lineinfile:
    path: "{{ gpufence_slurm_plugstack }}"
    regexp: '^\s*(optional|required)\s+\S*spank_gpufence\.so'
    line: "{{ gpufence_line }}"
    insertbefore: BOF
    create: true
    mode: "0644"
  notify: Restart slurmd

- name: Build the plugin, unless it fits this Slurm
  ansible.builtin.shell: |
    {{ gpufence_program | quote }} setup slurm --check ||
      {{ (gpufence_line.split()[1] | dirname | dirname | dirname ~ '/libexec/gpufence/build-slurm-plugin') | quote }}
  register: gpufence_build
  changed_when: "'is not set up' in gpufence_build.stdout"
  notify: Restart slurmd
