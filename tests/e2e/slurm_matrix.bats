#!/usr/bin/env bats
# Every way into a Slurm job, without gpufence and with it. What each cell must be is read from the table in
# docs/reference/slurm.md, so the manual says what was seen. The guest runs this file too.
# shellcheck disable=SC2016 # commands in quotes are for the job's shell
load lib/common
load lib/node
load lib/slurm
load lib/slurm-modules
load lib/doctor

teardown() {
  print_slurm_logs
  stop_node
}

# The script is the interactive step's shell. Each way in leaves one file, named for its row of the table.
write_ways_in() {
  printf '#!/bin/sh\n%s >"$HOME/seen/$1"\n' "$REPORT" >"$LAB/bin/cell"
  cat >"$LAB/bin/ways-in" <<END
#!/bin/bash
scontrol -d show job \$SLURM_JOB_ID >~/seen/job
cell "Interactive step"
srun cell srun
srun --gres=gpu:0 --pty cell "gpu:0 shell"
ssh -n gpunode $LAB/bin/cell "'ssh command, adopted'"
ssh -n unadopted $LAB/bin/cell "'ssh command, not adopted'"
ssh -tt gpunode <<<'exec $LAB/bin/cell "ssh shell, adopted"'
ssh -tt unadopted <<<'exec $LAB/bin/cell "ssh shell, not adopted"'
END
  chmod +x "$LAB/bin/cell" "$LAB/bin/ways-in"
}

# The rows of the table, as "way in|cell" for one of its four columns.
rows_of_manual() {
  sed -n '/^| Way in/,/^$/p' "$SOURCE/docs/reference/slurm.md" | tr -d '`' |
    awk -F ' *[|] *' -v column="$1" 'NR > 2 && NF { print $2 "|" $(column + 2) }'
}

only_graphics() { gpu_nodes 0 1 2 3 4 5 6 7 | sed 's/ nvidia.*//'; }

# check_cell CELL SEEN INDEX...: for a job that has those GPUs.
check_cell() {
  local cell=$1 seen=$2
  shift 2
  case ${cell%, no mask} in
    "the job's") assert_equal "$seen" "$(fenced_to "$@")" ;;
    none) assert_equal "$seen" "$(fenced_to)" ;;
    all) assert_equal "${seen% \[*}" "$(gpu_nodes 0 1 2 3 4 5 6 7)" ;;
    graphics) assert_equal "${seen% \[*}" "$(only_graphics)" ;;
    "the job's + graphics") assert_equal "${seen% \[*}" "$(only_graphics)$(gpu_nodes "$@" | grep -o ' nvidia.*')" ;;
    *) fail "the manual has a cell that this test does not know: $cell" ;;
  esac || return
  if [[ $cell == *"no mask" ]]; then
    [[ $seen == *"[unset]"* ]]
  else
    (($# == 0)) || [[ $seen != *"[unset]"* ]]
  fi || fail "the mask is not as '$cell' says: $seen"
}

# check_column COLUMN: user1, user2 and user3 have jobs with 0, 1 and 3 GPUs at the same time.
check_column() {
  local counts=([1]=0 1 3) n seen way cell details gpus sessions=() cells=0
  for n in 1 2 3; do
    as "user$n" sh -c 'rm -rf seen && mkdir seen'
    as "user$n" sbatch --quiet --gres="gpu:${counts[n]}" --wrap 'scontrol -d show job $SLURM_JOB_ID >seen/batch; cell sbatch'
  done
  await no_jobs
  for n in 1 2 3; do
    in_terminal "user$n" "SHELL=$LAB/bin/ways-in salloc --gres=gpu:${counts[n]}" >"$LAB/log/user$n" &
    sessions+=($!)
  done
  wait "${sessions[@]}"
  for n in 1 2 3; do
    seen=$LAB/home/user$n/seen
    while IFS='|' read -r way cell; do
      details=$seen/job
      [ "$way" != sbatch ] || details=$seen/batch
      mapfile -t gpus < <(gpus_in_details <"$details")
      assert_equal ${#gpus[@]} "${counts[n]}"
      check_cell "$cell" "$(<"$seen/$way")" "${gpus[@]}" || fail "in column $1, by $way, with ${counts[n]} GPUs"
      cells=$((cells + 1))
    done < <(rows_of_manual "$1")
  done
  assert_equal $cells 24
  await no_jobs
}

matrix() {
  write_ways_in
  check_column "$1"
  set_up_gpufence
  check_column "$2"
  await no_records
  await no_cgroups_left
  node_is_in_service
  assert_healthy "$PREFIX/bin/gpufence" doctor --node
}

@test "without ConstrainDevices, every way in opens all GPUs; with gpufence, exactly the job's" {
  start_plain_slurm --ssh --conf LaunchParameters=use_interactive_step
  run_story matrix 1 3
}

@test "with ConstrainDevices, graphics nodes stay open and logins have no mask; gpufence mends both" {
  start_plain_slurm --ssh --constrain --conf LaunchParameters=use_interactive_step
  run_story matrix 2 4
}
