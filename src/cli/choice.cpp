#include "cli/choice.h"

#include <sys/stat.h>

#include "base/duration.h"
#include "base/quote.h"
#include "base/size.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "cli/output.h"
#include "launch/inventory.h"
#include "launch/multiplexers.h"

namespace gpufence::cli {
namespace {

constexpr Option kGpus{"gpus", 'g', "N|all", "this many free GPUs; waits until there are"};
constexpr Option kWait{"wait", 0, "DURATION",
                       "wait at most this long (30s, 10m, 2h; 0: not at all), then exit 75"};

bool looks_like_gpu_ids(std::string_view value) {
  const std::string word = lower(value);
  if (word == "none" || word.starts_with("gpu-") || word.starts_with("mig-")) return true;
  return word.find_first_of("0123456789") == 0 && word.find_first_not_of("0123456789abcdef,-:.") == word.npos;
}

// One line in all, even for a waiter that moves between the service's queue and the cooperative one.
void report_once(const Error& news) {
  static bool has_told = false;
  if (!std::exchange(has_told, true)) report(news);
}

Result<RunTerms> terms_of(const Arguments& arguments) {
  RunTerms terms{arguments.value(kName.name).value_or("")};
  if (arguments.has(kName.name) && terms.name.empty()) return fail("--name needs a name");
  TRY(check_label("--name", terms.name, kLongestName));
  if (const auto limit = arguments.value(kTime.name)) {
    terms.seconds = (TRY(parse_duration(*limit)) + 999) / 1000;
    if (terms.seconds == 0)
      return fail("--time '{}' leaves no time", *limit).hint("for no limit, leave it out");
  }
  if (const auto share = arguments.value(kMemory.name)) terms.memory = TRY(parse_size(*share));
  return terms;
}

}  // namespace

Result<void> check_label(std::string_view option, std::string_view label, size_t longest) {
  if (label.size() > longest)
    return fail("{} takes at most {} bytes, and '{}' has {}", option, longest, shortened(label, 20),
                label.size());
  if (printable(label) != label) return fail("{} takes plain text on one line, and not '{}'", option, label);
  return {};
}

std::vector<Option> with_choice(std::vector<Option> others) {
  others.insert(others.begin(), {kGpus, kGpuIds, kJob, kWait});
  return others;
}

Result<size_t> parse_count(const std::string& value) {
  if (equals_ignoring_case(value, "all")) return kAllGpus;
  const uint32_t count = parse_number<uint32_t>(value).value_or(0);
  if (count > 0) return count;
  Error error = fail("--gpus takes how many GPUs, from 1 up, or 'all', and not '{}'", value);
  if (looks_like_gpu_ids(value)) {
    error.hints.push_back("to name GPUs, use --gpu-ids " + shell_word(value));
  } else if (!value.empty() && !has_text("-.0123456789", value.substr(0, 1))) {
    error.hints.push_back(text("the count comes before the command, as in: -g 1 {}", shell_word(value)));
  }
  return value == "0" ? std::move(error).hint("for no GPU at all, use --gpu-ids none") : error;
}

IdFormat id_format_of(const Arguments& arguments) {
  return arguments.value(kIdFormat.name) == "uuid" ? IdFormat::uuid : IdFormat::index;
}

Result<void> require_program(const std::string& name) {
  const char* path = getenv("PATH");
  const bool is_bare = !name.empty() && !has_text(name, "/");
  int code = ENOENT;
  for (const std::string_view folder : split(!is_bare ? "" : path != nullptr ? path : "/bin:/usr/bin", ':')) {
    const std::string file = folder.empty() ? name : text("{}/{}", folder, name);
    struct stat status {};
    if (stat(file.c_str(), &status) != 0) {
      if (!is_bare) code = errno;
    } else if (S_ISREG(status.st_mode) && access(file.c_str(), X_OK) == 0) {
      return {};
    } else {
      code = EACCES;
    }
  }
  return cannot_execute(name, code);
}

Result<Request> request_of(const Arguments& arguments) {
  Request request{.gpu_ids = arguments.value(kGpuIds.name),
                  .job_id = arguments.value(kJob.name),
                  .intent = arguments.has("dry-run") ? Intent::rehearse : Intent::launch,
                  .command_words = arguments.operands.size(),
                  .on_wait = report_once,
                  .on_warning = report};
  if (const auto count = arguments.value(kGpus.name)) {
    if (request.gpu_ids)
      return fail("--gpus and --gpu-ids cannot be used together").hint("say how many, or which");
    request.count = TRY(parse_count(*count));
  }
  if (const auto limit = arguments.value(kWait.name)) request.wait_ms = TRY(parse_duration(*limit));
  request.terms = TRY(terms_of(arguments));
  TRY(require_no_shared_server(arguments.operands));
  return request;
}

Result<Launch> prepare_and_warn(const Request& request) {
  Launch launch = TRY(prepare(request));
  for (const Error& problem : unreadable_gpus(launch.node)) report(problem);
  return launch;
}

Result<Launch> prepare_launch(const Arguments& arguments) {
  return prepare_and_warn(TRY(request_of(arguments)));
}

Result<Launch> prepare_without_lease(const Arguments& arguments) {
  return prepare_and_warn({arguments.value(kGpuIds.name), arguments.value(kJob.name)});
}

}  // namespace gpufence::cli
