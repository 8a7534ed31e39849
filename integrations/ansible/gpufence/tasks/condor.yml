# Ours would silently take the place of the site's.
- name: Stop at another wrapper
  ansible.builtin.fail:
    msg: "{{ ['This node has a wrapper of its own, so set up condor by hand:'] + gpufence_lines.stdout_lines }}"
  when: "'next_wrapper' in gpufence_lines.stdout"

- name: Give HTCondor the wrapper
  ansible.builtin.copy:
    content: "{{ gpufence_lines.stdout }}\n"
    dest: "{{ gpufence_condor_file }}"
    mode: "0644"
  notify: Reconfigure HTCondor
