// `gpufence setup slurm`.
#include "base/files.h"
#include "base/installation.h"
#include "base/quote.h"
#include "schedulers/slurm/gpu_list.h"
#include "schedulers/slurm/plugstack.h"
#include "schedulers/slurm/tools.h"

namespace gpufence {

// All but the one line are comments, so the whole text can go into the file.
Result<std::string> slurm_setup() {
  const std::string plugin = TRY(installed_path("lib/gpufence/spank_gpufence.so"));
  const std::string builder = TRY(installed_path("libexec/gpufence/build-slurm-plugin"));
  if (!exists(builder)) {
    return fail("this installation has no Slurm plugin: {} is missing", builder)
        .hint("install gpufence whole, not the program alone");
  }
  if (plugin.find_first_of(" \t\n#") != std::string::npos) {
    return fail("plugstack.conf cannot name {}", plugin)
        .hint("install gpufence under a path with no space or #");
  }
  const std::string conf = find_slurm_conf(Environment::current()).value_or("/etc/slurm/slurm.conf");
  const std::string plugstack = path_in(folder_of(conf), "plugstack.conf");
  Sources sources;
  std::string pyxis;
  for (const SpankPlugin& other : read_plugstack(plugstack, sources).plugins) {
    if (other.name == "spank_pyxis.so") pyxis = text(" ({}:{})", other.place.file, other.place.line);
  }
  return text(
      "# 1. {}, build the plugin as root:\n"
      "#      {}\n"
      "# 2. On every GPU node, make this the first line of {}.\n"
      "#    It must come before pyxis{}. Keep `optional`: a task that cannot be fenced fails all the same.\n"
      "optional {}\n"
      "# 3. Restart slurmd. Running jobs go on. With cgroup v2, slurm.conf needs "
      "ProctrackType=proctrack/cgroup.\n"
      "# 4. Check with: gpufence doctor --node\n"
      "# To try it first, put mode = \"report\" in /etc/gpufence/config.toml; mode = \"off\" is the "
      "rollback.\n",
      exists(plugin) ? "After each upgrade of Slurm" : "Now, and after each upgrade of Slurm",
      printable(shell_word(builder)), printable(plugstack), printable(pyxis), plugin);
}

}  // namespace gpufence
