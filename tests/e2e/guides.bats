#!/usr/bin/env bats
# Runs every command that the three guides show in a block marked sh, and checks the manual's links.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031 # quoted commands are for another shell; `try` sets output
load lib/common
load lib/node
load lib/images
load lib/service
load lib/guard
load lib/slurm
load lib/slurm-modules

teardown() { stop_node; }

# follow GUIDE USER: leaves what they printed in `output`. The user's program says which GPUs it can open.
follow() {
  local line all=
  printf '#!/bin/sh\necho "opens $(gpufence-probe) as $CUDA_VISIBLE_DEVICES"\n' | install /dev/stdin "$LAB/bin/python"
  install "$LAB/bin/python" "$LAB/home/$2/train.sh"
  while read -r line; do
    try as "$([[ $line == *sudo* ]] && echo root || echo "$2")" bash -o pipefail -c "$line" </dev/null
    [[ $status == 0 || ($status == 1 && $line == 'gpufence lint') ]] || fail "$line: status $status" "$output"
    all+=$output$'\n'
  done < <(sed -n '/^```sh$/,/^```$/{/^```/!p}' "$SOURCE/docs/guides/$1.md")
  output=$all
}

administrator() {
  printf '%s\n' 'mode = "off"' '[ssh]' 'exempt_group = "root"' >/etc/gpufence/config.toml
  cp "$BUILD"/libexec/gpufence/gpufence-{service,monitor} "$PREFIX/libexec/gpufence"
  cp -r "$BUILD/lib/systemd" "$PREFIX/lib"
  sed -i "s|^ExecStart=.*|ExecStart=\"$PREFIX/libexec/gpufence/gpufence-service\"|" "$PREFIX/lib/systemd/system/gpufence.service"
  PATH=$PREFIX/bin:$PATH start_service
  PATH=$PREFIX/bin:$PATH follow administrator root
  assert_equal "$(paste -sd ' ' /etc/gpufence/config.toml)" 'mode = "enforce" [ssh] exempt_group = "root"'
  assert_has "passed: CUDA"
  assert_has spank_gpufence.so
  assert_has pam_gpufence.so
  assert_has "Nothing is recorded"
  await opens user2 "$(gpu_nodes)"
  assert_equal "$(as user1 srun --gres=gpu:1 printenv APPTAINER_NV)" 1
}
@test "the administrator's guide" { start_fenced_slurm && run_story administrator; }

researcher() {
  ln -s "$IMAGES/plain.sif" "$LAB/home/user1/image.sif"
  # PyTorch is too large to install for this. Like torchrun, the stand-in starts each worker as its child.
  printf '#!/bin/sh\nfor rank in $(seq 0 $(($3 - 1))); do LOCAL_RANK=$rank python "$4"; done\n' | install /dev/stdin "$LAB/bin/torchrun"
  OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_hwloc_base_binding_policy=none follow researcher user1
  assert_has "Slurm job 1"
  # One plain run, two workers, twice two ranks, and the inner step.
  assert_equal "$(grep -cxF "opens $(gpu_nodes 0 1) as 0,1" <<<"$output")" 8
  assert_equal "$(grep -cE '^opens( [^ ]+){4} as 0$' <<<"$output")" 9
}
@test "the researcher's guide" {
  need mpirun
  start_node --cgroup v1 && start_apptainer && start_slurm && run_story researcher
}

# The node has no systemd or sudo, so the service is started by hand. tests/guest has the real unit.
lab() {
  printf '#!/bin/sh\n[ "$1" = sh ] || exec "$@"\ngrep -q "systemctl enable --now"\n' | install /dev/stdin "$LAB/bin/sudo"
  # The unit names the build by a path that the node's users may not be able to follow.
  sed "s|^ExecStart=.*|ExecStart=\"$BUILD/libexec/gpufence/gpufence-service\"|" "$BUILD/lib/systemd/system/gpufence.service" |
    install -m 644 /dev/stdin "$LAB/unit"
  mount --bind "$LAB/unit" "$BUILD/lib/systemd/system/gpufence.service"
  start_service
  follow lab user1
  assert_has "opens $(gpu_nodes 0 1) as 0,1"
  assert_has "opens $(gpu_nodes 0 3) as 0,1"
  assert_equal "$(grep -cE '^opens( [^ ]+){4} as 0$' <<<"$output")" 2
  assert_equal "$(as user1 gpufence logs sweep | grep -cE '^opens( [^ ]+){4} as 0$')" 4
  assert_has free
  assert_has "resumed 3"
  assert_has '"user1",8,'
}
@test "the lab's guide" { start_node --cgroup v2 && run_story lab; }

# anchors PAGE: the names that GitHub gives its headings.
anchors() { sed -E '/^```/,/^```/d; /^#+ /!d; s/^#+ //; s/[^[:alnum:] _-]//g; s/ /-/g; s/.*/\L&/' "$1"; }

@test "every link in the manual leads to a page and a heading, and the README lists every page" {
  local page file anchor target
  cd "$SOURCE"
  for page in ./*.md $(find docs -name '*.md'); do
    [[ $page != docs/* ]] || grep -qF "($page)" README.md || fail "the README does not list $page"
    while IFS='#' read -r file anchor; do
      target=${page%/*}/${file:-${page##*/}}
      [ -e "$target" ] || fail "$page links to $file, which does not exist"
      [ -z "$anchor" ] || grep -qxF -- "$anchor" <(anchors "$target") || fail "$page links to #$anchor, which $target lacks"
    done < <(grep -oP '\]\(\K(?!https?:)[^)]+' "$page")
  done
}

@test "every page that the source names exists" {
  local page
  cd "$SOURCE"
  while read -r page; do
    [ -e "docs/$page" ] || fail "the source names docs/$page, which does not exist"
  done < <(grep -rIohP '(docs|doc/gpufence)/\K[a-z/-]+\.md' .ci bench integrations packaging scripts sim src tests | sort -u)
}
