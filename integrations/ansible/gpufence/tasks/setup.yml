- name: Ask whether it is set up, for {{ gpufence_name }}
  ansible.builtin.command:
    argv: ["{{ gpufence_program }}", setup, "{{ gpufence_name }}", --check]
  register: gpufence_before
  check_mode: false
  changed_when: false
  failed_when: gpufence_before.rc not in [0, 1]

- name: Set up {{ gpufence_name }}
  when: gpufence_before.rc == 1
  block:
    - name: Fetch the lines for {{ gpufence_name }}
      ansible.builtin.command:
        argv: ["{{ gpufence_program }}", setup, "{{ gpufence_name }}"]
      register: gpufence_lines
      check_mode: false
      changed_when: false

    - name: Apply the lines for {{ gpufence_name }}
      ansible.builtin.include_tasks: "{{ gpufence_tasks[gpufence_name] | default('by_hand.yml') }}"
      vars:
        gpufence_tasks:
          slurm: slurm.yml
          ssh: ssh.yml
          condor: condor.yml
          jupyterhub: jupyterhub.yml
          service: script.yml
          dcgm: script.yml
        gpufence_line: "{{ gpufence_lines.stdout_lines | reject('match', '#') | first }}"

    # A unit takes a moment to start.
    - name: Check again, for {{ gpufence_name }}
      ansible.builtin.command:
        argv: ["{{ gpufence_program }}", setup, "{{ gpufence_name }}", --check]
      register: gpufence_after
      changed_when: false
      until: gpufence_after.rc == 0
      retries: 3
      delay: 2
      when: not ansible_check_mode
