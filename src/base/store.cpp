#include "base/store.h"

#include "base/files.h"
#include "base/json.h"
#include "base/trust.h"

namespace gpufence {
namespace {

constexpr int kSchema = 1;
constexpr size_t kSizeLimit = size_t{1} << 20;
constexpr std::string_view kSuffix = ".json";

}  // namespace

std::string Store::path_of(std::string_view name) const {
  return text("{}/{}{}", folder_, name, kSuffix);
}

Result<std::vector<std::string>> Store::names() const {
  Result<Fd> directory = open_trusted(folder_);
  if (!directory && directory.error().code == ENOENT) return std::vector<std::string>();
  std::vector<std::string> names = TRY(names_in(".", TRY(std::move(directory)).get()));
  std::erase_if(names,
                [](const std::string& name) { return name.starts_with('.') || !name.ends_with(kSuffix); });
  for (std::string& name : names) name.resize(name.size() - kSuffix.size());
  return names;
}

Result<Json> Store::read(const std::string& name) const {
  const Fd directory = TRY(open_trusted(folder_));
  Result<Json> content =
      parse_json(TRY(read_trusted(directory.get(), folder_, name + kSuffix.data(), kSizeLimit)));
  if (content && number_at(*content, "schema") != kSchema) content = fail("its schema is not {}", kSchema);
  if (!content) return content.take_error().context(text("the record {} is damaged", path_of(name)));
  return content;
}

Result<void> Store::write(const std::string& name, const Json& content, mode_t mode) const {
  TRY(make_directories(folder_, 0755));
  const Fd directory = TRY(open_trusted(folder_));
  Json record{{"schema", kSchema}};
  record.update(content);
  Result<void> written = replace_file(directory.get(), name + kSuffix.data(), one_line(record) + "\n", mode);
  return written ? Result<void>() : written.take_error().context(folder_);
}

Result<void> Store::remove(const std::string& name) const {
  const std::string path = path_of(name);
  if (unlink(path.c_str()) != 0 && errno != ENOENT) return fail_errno("cannot remove {}", path);
  return {};
}

std::string text_at(const Json& object, std::string_view key) {
  return string_in(member(object, key)).value_or("");
}

int64_t number_at(const Json& object, std::string_view key) {
  return integer_in(member(object, key)).value_or(0);
}

std::vector<std::string> list_at(const Json& object, std::string_view key) {
  return strings_in(member(object, key)).value_or(std::vector<std::string>());
}

bool is_true_at(const Json& object, std::string_view key) {
  return boolean_in(member(object, key)) == true;
}

}  // namespace gpufence
