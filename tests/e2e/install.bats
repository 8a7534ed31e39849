#!/usr/bin/env bats
# `cmake --install` to a prefix of one's own: the files, the man pages and the completions.
load lib/common

setup_file() {
  ! would_skip need cmake || return 0
  export PREFIX=$BATS_FILE_TMPDIR/prefix
  # Naming the component spares install_manifest.txt, which may list a real installation.
  cmake --install "$BUILD" --prefix "$PREFIX" --component Unspecified >/dev/null
}

setup() {
  need cmake
  PATH=$PREFIX/bin:$PATH
  cd "$BATS_TEST_TMPDIR" || return
}

commands() { gpufence --help | awk '/^Examples/ { exit } /^  [a-z]/ { print $1 }'; }

@test "every adapter that was built is installed, and nothing that is only for tests" {
  assert_equal "$(ls "$PREFIX/bin")" $'gpufence\ngpufence-sim'
  assert_equal "$(cd "$PREFIX" && echo lib{,exec}/gpufence/*)" "$(cd "$BUILD" && echo lib{,exec}/gpufence/*)"
  run ! grep -rlIF "$BUILD" "$PREFIX"
  grep -qF "ExecStart=\"$PREFIX/libexec/gpufence/gpufence-service\"" "$PREFIX/lib/systemd/system/gpufence.service"
  grep -qF "$PREFIX/libexec/gpufence/pbs-helper" "$PREFIX/share/gpufence/pbs-hook.py"
}

@test "the lines that setup prints name files of this installation" {
  need "$BUILD/lib/gpufence/spank_gpufence.so" "$BUILD/lib/gpufence/pam_gpufence.so"
  local target paths
  for target in slurm ssh condor pbs lsf torque flux service; do
    paths=$(gpufence setup $target | grep -o "$PREFIX/[^ '\"]*") || fail "setup $target names no file"
    xargs ls -d <<<"$paths"
  done
}

@test "setup refuses a unit that names the place where the tree used to be" {
  mkdir -p moved/lib
  cp -r "$PREFIX"/{bin,libexec} moved
  cp -r "$PREFIX/lib/systemd" moved/lib
  run moved/bin/gpufence setup service
  assert_status 2
  assert_has "change $PREFIX/libexec/gpufence to $PWD/moved/libexec/gpufence"
  sed -i "s|$PREFIX|$PWD/moved|" moved/lib/systemd/system/gpufence.service
  moved/bin/gpufence setup service | grep "^systemctl link $PWD/moved/"
}

@test "each command has a man page with all of its options, and man has no warning" {
  need man groff
  local command option page
  for page in "$PREFIX"/share/man/man?/*; do
    LC_ALL=C.UTF-8 MANWIDTH=80 man --warnings=w -l "$page" >"${page##*/}" 2>>warnings
  done
  assert_equal "$(<warnings)" ""
  assert_equal "$(MANPATH='' man -w gpufence-run)" "$PREFIX/share/man/man1/gpufence-run.1"
  for command in $(commands); do
    grep -qF "gpufence-$command(1)" gpufence.1
    grep -qx EXAMPLES "gpufence-$command.1" || fail "$command's table has no examples"
    gpufence "$command" --help | grep -A1 -x Examples: | grep -qF "gpufence $command"
    for option in $(gpufence "$command" --help | sed -n 's/^  \(-.,\|   \) \(--[a-z-]*\).*/\2/p'); do
      grep -qe "$option" "gpufence-$command.1" || fail "$command's page lacks $option"
    done
  done
  grep -qF -- '-G, --gpu-ids IDS' gpufence-run.1
}

@test "the page on the settings names each one" {
  local key keys
  keys=$(sed -n 's/^ *Setting{"\([^"]*\)".*/\1/p' "$SOURCE/src/formats/config.cpp" | grep .)
  for key in $keys; do
    grep -qxF ".B $key" "$PREFIX/share/man/man5/gpufence-config.5" || fail "the page lacks $key"
  done
}

# What is typed before a tab, and what the line must become.
CASES=('self' 'selftest'
  'help doc' 'help doctor'
  'run --dry' 'run --dry-run'
  'run -G 0 --fence na' 'run -G 0 --fence namespace'
  'env --shell=f' 'env --shell=fish'
  'run -g a' 'run -g all'
  'run -G no' 'run -G none'
  'setup con' 'setup condor'
  'lint slurm.c' 'lint slurm.conf'
  'ray --image ray.s' 'ray --image ray.sif'
  'run -G 0000:0a:00.0 gpufence-si' 'run -G 0000:0a:00.0 gpufence-sim'
  'run --wait=1 -- gpufence-si' 'run --wait=1 -- gpufence-sim'
  'run unknown-program slurm.c' 'run unknown-program slurm.conf'
  'run unknown-program --dr' 'run unknown-program --dr')

cases() { printf '%s\n' "${CASES[@]}" | sed -n "$1~2p"; }

# type_cases SHELL FIRST_LINE: presses tab after each case at a real prompt, and prints the lines that result.
type_cases() {
  touch slurm.conf ray.sif
  {
    echo "$2; gpufence() { echo \"\$*\" >>lines; }"
    cases 1 | sed 's/.*/gpufence &\t/'
    echo exit
  } >keys
  # The pipe stays open, since script would pass its end on as a key.
  mkfifo keyboard
  { cat keys >keyboard & HOME=$PWD TERM=vt100 timeout 120 script -qec "$1" /dev/null >screen; } <>keyboard
  cat lines
}

@test "bash completes commands, options, values, files and the program to launch" {
  need script /usr/share/bash-completion/bash_completion
  # It finds the file by itself, from where the program is or from XDG_DATA_DIRS.
  XDG_DATA_DIRS=$PREFIX/share run type_cases 'bash --norc' '. /usr/share/bash-completion/bash_completion'
  assert_output "$(cases 2)"
}

@test "so does bash without the bash-completion package" {
  need script
  run type_cases 'bash --norc' ". $PREFIX/share/bash-completion/completions/gpufence"
  assert_output "$(cases 2)"
}

@test "so does zsh" {
  need script zsh
  run type_cases 'zsh -f' "fpath+=($PREFIX/share/zsh/site-functions); autoload compinit; compinit -uD"
  assert_output "$(cases 2)"
}

@test "so does fish" {
  need fish
  touch slurm.conf ray.sif
  # shellcheck disable=SC2016 # for fish
  HOME=$PWD run fish --no-config -c 'source $PREFIX/share/fish/vendor_completions.d/gpufence.fish
    while read -l line
      set -l found (complete -C "gpufence $line" | string replace -r "\t.*" "")
      if set -q found[1]; string replace -r "[^ ]*\$" -- "$found" $line; else; echo $line; end
    end' < <(cases 1)
  assert_output "$(cases 2)"
}
