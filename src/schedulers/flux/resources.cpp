#include "schedulers/flux/resources.h"

#include "base/json.h"
#include "base/subprocess.h"
#include "base/text.h"

namespace gpufence {
namespace {

// A set of ids such as "0,2-1000", which may be in brackets.
std::string ids_in(const Json& value) {
  std::string ids = string_in(value).value_or("");
  std::erase_if(ids, [](char c) { return c == '[' || c == ']'; });
  return ids;
}

bool has_rank(std::string_view ranks, unsigned rank) {
  return std::ranges::any_of(split(ranks, ','), [&](std::string_view item) {
    const auto ends = cut(item, '-').value_or(std::pair{item, item});
    const auto first = parse_number<unsigned>(ends.first);
    const auto last = parse_number<unsigned>(ends.second);
    return first && last && *first <= rank && rank <= *last;
  });
}

Result<std::string> ask(const FluxInstance& instance, const std::vector<std::string>& question) {
  constexpr int kTimeLimitMs = 20'000;
  std::vector<std::string> command{"/usr/bin/env"};
  if (!instance.uri.empty()) command.push_back("FLUX_URI=" + instance.uri);
  command.push_back(instance.program);
  if (instance.is_parent) command.emplace_back("--parent");
  command.insert(command.end(), question.begin(), question.end());
  return output_of(command, kTimeLimitMs);
}

}  // namespace

std::optional<std::string> plain_flux_id(std::string_view id) {
  const auto digits = after_prefix(id, "\xc6\x92");
  std::string plain = digits ? text("f{}", *digits) : std::string(id);
  const bool is_id = !plain.empty() && lower(plain).find_first_not_of(
                                           "0123456789abcdefghijklmnopqrstuvwxyz") == std::string::npos;
  return is_id ? std::optional(std::move(plain)) : std::nullopt;
}

Result<Positions> parse_flux_resources(std::string_view resources, unsigned rank) {
  const Json parsed = TRY(parse_json(resources));
  for (const Json& entry : member(member(parsed, "execution"), "R_lite")) {
    if (has_rank(ids_in(member(entry, "rank")), rank))
      return parse_positions(ids_in(member(member(entry, "children"), "gpu")));
  }
  return fail("the job has no resources on this node, which is rank {}", rank);
}

Result<Positions> FluxInstance::gpus_of(const std::string& job_id) const {
  const std::string answer = TRY(ask(*this, {"getattr", "rank"}));
  const auto rank = parse_number<unsigned>(trim(answer));
  if (!rank) return fail("Flux gives '{}' as this node's rank", trim(answer));
  return parse_flux_resources(TRY(ask(*this, {"job", "info", job_id, "R"})), *rank);
}

}  // namespace gpufence
