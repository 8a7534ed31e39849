# shellcheck shell=bash
# Users of the guest itself, who can log in to it with ssh.

add_user() {
  useradd --groups video,render --create-home --password '*' "$1"
  as "$1" sh -c 'mkdir -m 700 .ssh && ssh-keygen -q -t ed25519 -N "" -f .ssh/id_ed25519 && cp .ssh/*.pub .ssh/authorized_keys'
}

remove_user() {
  systemctl stop "user-$(id -u "$1").slice"
  userdel --force --remove "$1"
}

# as USER COMMAND..., login USER SHELL_COMMAND
as() { setpriv --reuid "$1" --regid "$1" --init-groups env --chdir="/home/$1" HOME="/home/$1" USER="$1" "${@:2}"; }
login() { as "$1" ssh -n -o StrictHostKeyChecking=no -o LogLevel=error localhost "$2"; }
