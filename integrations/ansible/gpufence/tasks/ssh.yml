- name: Remove the PAM module from where it does not work
  ansible.builtin.lineinfile:
    path: /etc/pam.d/sshd
    regexp: '^\s*-?session\s.*pam_gpufence\.so'
    state: absent

- name: Make the PAM module the last session line
  ansible.builtin.lineinfile:
    path: /etc/pam.d/sshd
    line: "{{ gpufence_line }}"
