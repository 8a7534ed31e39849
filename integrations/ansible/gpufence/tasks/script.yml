- name: Enable the unit for {{ gpufence_name }}
  ansible.builtin.command:
    cmd: sh -e
    stdin: "{{ gpufence_lines.stdout }}"
  changed_when: true
