- name: Stop at what the role cannot set up
  ansible.builtin.fail:
    msg: "{{ gpufence_before.stdout_lines + ['The role only checks this one. Follow these lines:'] + gpufence_lines.stdout_lines }}"
