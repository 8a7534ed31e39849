# YAML reads a bare off as false.
- name: Check the mode
  ansible.builtin.assert:
    that: gpufence_mode in ["", "enforce", "report", "off"]
    fail_msg: gpufence_mode must be "enforce", "report" or "off", in quotes
    quiet: true

# Before the adapters, so that a trial in report mode never enforces. The key must stand above any table.
- name: Set the mode
  ansible.builtin.lineinfile:
    path: /etc/gpufence/config.toml
    regexp: '^\s*mode\s*='
    line: mode = "{{ gpufence_mode }}"
    insertbefore: BOF
    create: true
    mode: "0644"
  when: gpufence_mode != ""

# The service comes first, because some adapters need it.
- name: Set up each name
  ansible.builtin.include_tasks: setup.yml
  loop: "{{ gpufence_setups | select('eq', 'service') | list + gpufence_setups | reject('eq', 'service') | list }}"
  loop_control:
    loop_var: gpufence_name
