#include "fuzz/harness.h"

#include <ftw.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "base/files.h"
#include "base/quote.h"
#include "base/text.h"

namespace gpufence::fuzz {
namespace {

class Scratch {
 public:
  Scratch() {
    const char* parent = std::getenv("TMPDIR");
    path_ = text("{}/gpufence-fuzz.XXXXXX", parent != nullptr ? parent : "/tmp");
    require(mkdtemp(path_.data()) != nullptr, "a scratch folder can be made");
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    const auto remove_one = [](const char* path, const struct stat*, int, FTW*) { return remove(path); };
    nftw(path_.c_str(), remove_one, 8, FTW_DEPTH | FTW_PHYS);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

Node make_sample_node() {
  Node node{.mig_major = 120};
  for (unsigned i = 0; i < 4; ++i) {
    const std::string pci = text("0000:{}a:00.0", i);
    node.gpus.push_back({.vendor = Vendor::nvidia,
                         .runtime = Runtime::cuda,
                         .pci = pci,
                         .address = pci,
                         .uuid = text("GPU-{}5a012ac-66ce-ab36-0512-bd1311072231", i),
                         .model = "NVIDIA A100",
                         .nodes = {{text("/dev/nvidia{}", i ^ 1), {kNvidiaMajor, i ^ 1}},
                                   {text("/dev/dri/renderD{}", 128 + i), {kDrmMajor, 128 + i}}},
                         .nvidia_minor = NvidiaMinor{i ^ 1},
                         .reachable = i > 0});
  }
  for (const unsigned gi : {1U, 2U}) {
    MigInstance instance{.gpu_instance = gi, .uuid = text("MIG-{}089d0f3", gi), .reachable = true};
    for (const unsigned number : {273 + 9 * gi, 274 + 9 * gi})
      instance.nodes.push_back({text("/dev/nvidia-caps/nvidia-cap{}", number), {120, number}});
    node.gpus.back().mig.push_back(instance);
  }
  node.gpus.push_back({.vendor = Vendor::amd,
                       .runtime = Runtime::rocm,
                       .pci = "0000:c1:00.0",
                       .address = "0000:c1:00.0",
                       .nodes = {{"/dev/dri/renderD132", {kDrmMajor, 132}}},
                       .kfd_node = 2,
                       .reachable = true});
  return node;
}

const Target* chosen = nullptr;

}  // namespace

void require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(text("this does not hold: {}", property));
}

void require_printable(std::string_view shown) {
  for (const std::string_view line : split(shown, '\n'))
    require(printable(line) == line, "what is shown has no control character");
}

std::vector<std::string> parts_of(std::string_view input, size_t count) {
  constexpr std::string_view kSeparator = "\n----\n";
  std::vector<std::string> parts(count);
  for (std::string& part : parts) {
    const size_t end = input.find(kSeparator);
    part = input.substr(0, end);
    input = end == std::string_view::npos ? "" : input.substr(end + kSeparator.size());
  }
  return parts;
}

std::string write_files(const char* target, const std::vector<std::string>& names, std::string_view input) {
  static const Scratch kScratch;
  std::string folder = text("{}/{}", kScratch.path(), target);
  const std::vector<std::string> parts = parts_of(input, names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string path = text("{}/{}", folder, names[i]);
    if (!exists(path)) require(bool(make_directories(std::string(parent_path(path)), 0755)), "mkdir works");
    const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
    require(file && write_all(file.get(), parts[i]), "a scratch file can be written");
  }
  return folder;
}

const Node& sample_node() {
  static const Node kNode = make_sample_node();
  return kNode;
}

// libFuzzer leaves arguments that start with "--" to us. Without --target=NAME, this lists the targets.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const std::vector<std::string> given(*arguments, *arguments + *count);
  for (const Target& target : targets()) {
    if (contains(given, text("--target={}", target.name))) chosen = &target;
  }
  if (chosen == nullptr) {
    for (const Target& target : targets()) std::printf("%s %s\n", target.name, target.sources);
    std::exit(0);
  }
  // An include in fuzzed text can name any path.
  require(!exists("/dev"), "the fuzzer runs in the sandbox of scripts/fuzz");
  // The script limits CPU time, which libFuzzer cannot. At SIGUSR1 it prints its figures and exits with 0.
  std::signal(SIGXCPU, [](int) { std::raise(SIGUSR1); });
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  chosen->run({data, size});
  return 0;
}

}  // namespace gpufence::fuzz
