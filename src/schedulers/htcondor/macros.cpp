#include "schedulers/htcondor/macros.h"

#include "base/text.h"

namespace gpufence {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr size_t kMaxValueBytes = size_t{1} << 20;
constexpr size_t kMaxAssignedBytes = size_t{256} << 20;
constexpr int kMaxDepth = 32;
constexpr int kMaxReferences = 1000;

// What HTCondor defines by itself. Any other name that no file sets expands to nothing.
bool is_built_in(const std::string& name) {
  static constexpr std::string_view kNames =
      " arch bin config_root etc execute full_hostname hostname ip_address lib libexec local_dir localname "
      "lock log"
      " pid ppid real_gid real_uid release_dir run sbin spool subsystem tilde username ismaster isnegotiator"
      " isschedd isshadow isstartd isstarter istool ";
  for (const char* prefix : {"detected_", "opsys", "uname_", "ipv", "condor_version", "condor_platform"}) {
    if (name.starts_with(prefix)) return true;
  }
  return has_text(kNames, " " + name + " ");
}

// $FUNCTION(name:fallback)
struct Reference {
  size_t start;
  size_t end;
  std::string_view function;
  std::string_view body;
};

std::optional<Reference> next_reference(std::string_view input) {
  for (size_t start = input.find('$'); start != kNone; start = input.find('$', start + 1)) {
    size_t open = start + 1;
    if (input.substr(open).starts_with('$')) ++open;
    while (open < input.size() &&
           (std::isalpha(static_cast<unsigned char>(input[open])) != 0 || input[open] == '_'))
      ++open;
    if (open == input.size() || input[open] != '(') continue;
    int depth = 0;
    for (size_t i = open; i < input.size(); ++i) {
      if (input[i] == '(') ++depth;
      if (input[i] != ')' || --depth > 0) continue;
      return Reference{start, i + 1, input.substr(start + 1, open - start - 1),
                       input.substr(open + 1, i - open - 1)};
    }
    break;
  }
  return std::nullopt;
}

std::pair<std::string_view, std::string_view> name_and_fallback(std::string_view body) {
  return cut(body, ':').value_or(std::pair(body, std::string_view()));
}

}  // namespace

struct CondorMacros::Expansion {
  std::string_view daemon;
  int references = 0;
  bool certain = true;
};

const CondorValue* CondorMacros::find(std::string_view name, std::string_view daemon) const {
  auto found = daemon.empty() ? values_.end() : values_.find(lower(text("{}.{}", daemon, name)));
  if (found == values_.end()) found = values_.find(lower(name));
  return found == values_.end() ? nullptr : &found->second;
}

bool CondorMacros::assign(std::string_view name, CondorValue value) {
  const auto [daemon, plain] = cut(name, '.').value_or(std::pair(std::string_view(), name));
  std::string content;
  std::string_view rest = value.content;
  while (const auto reference = next_reference(rest)) {
    const auto [target, fallback] = name_and_fallback(reference->body);
    const bool is_self = equals_ignoring_case(target, name) || equals_ignoring_case(target, plain);
    if (is_self && reference->function.empty()) {
      const CondorValue* previous = find(plain, daemon);
      content.append(rest.substr(0, reference->start))
          .append(previous != nullptr ? previous->content : fallback);
      value.certain = value.certain && (previous == nullptr || previous->certain);
    } else {
      content.append(rest.substr(0, reference->end));
    }
    if (content.size() > kMaxValueBytes) return false;
    rest.remove_prefix(reference->end);
  }
  content.append(rest);
  bytes_assigned_ += content.size();
  if (content.size() > kMaxValueBytes || bytes_assigned_ > kMaxAssignedBytes) return false;
  value.content = std::move(content);
  values_[lower(name)] = std::move(value);
  return true;
}

void CondorMacros::expand_into(std::string_view input, int depth, Expansion& expansion,
                               std::string& output) const {
  while (const auto reference = next_reference(input)) {
    if (depth > kMaxDepth || ++expansion.references > kMaxReferences || output.size() > kMaxValueBytes) {
      expansion.certain = false;
      return;
    }
    output.append(input.substr(0, reference->start));
    const auto [written_name, fallback] = name_and_fallback(reference->body);
    std::string name;
    expand_into(written_name, depth + 1, expansion, name);
    const CondorValue* value = find(name, expansion.daemon);
    if (!reference->function.empty() || (value == nullptr && is_built_in(lower(name)))) {
      output.append(input.substr(reference->start, reference->end - reference->start));
      expansion.certain = false;
    } else {
      expansion.certain = expansion.certain && (value == nullptr || value->certain);
      const bool is_set = value != nullptr && !value->content.empty();
      expand_into(is_set ? value->content : fallback, depth + 1, expansion, output);
    }
    input.remove_prefix(reference->end);
  }
  output.append(input);
}

CondorValue CondorMacros::expand(std::string_view input, std::string_view daemon) const {
  Expansion expansion{daemon};
  std::string output;
  expand_into(input, 0, expansion, output);
  return {std::string(trim(output)), {}, expansion.certain};
}

std::optional<CondorValue> CondorMacros::get(std::string_view name, std::string_view daemon) const {
  const CondorValue* value = find(name, daemon);
  if (value == nullptr) return std::nullopt;
  const CondorValue expanded = expand(value->content, daemon);
  return CondorValue{expanded.content, value->place, value->certain && expanded.certain};
}

}  // namespace gpufence
