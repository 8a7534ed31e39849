// Asking the installed GPU libraries which devices they see. Each is loaded with dlopen, so ask in a child.
#pragma once

#include <dlfcn.h>

#include <array>
#include <functional>
#include <span>

#include "base/json_fwd.h"
#include "base/result.h"
#include "node/node.h"

namespace gpufence {

inline constexpr const char* kCudaLibrary = "libcuda.so.1";
inline constexpr std::array kHipLibraries{"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6",
                                          "libamdhip64.so.5", "/opt/rocm/lib/libamdhip64.so"};

// With CUDA's numbers.
enum class ComputeMode { shared = 0, prohibited = 2, exclusive = 3 };

struct SeenDevice {
  int index = 0;                 // the library's own
  std::vector<std::string> ids;  // in forms that find_gpu takes, the most exact first
  ComputeMode mode = ComputeMode::shared;
};

struct Answer {
  std::string version;
  std::vector<SeenDevice> devices;  // those that it can use, in its order; no software renderer
  std::string complaint;            // why it would not load or start, or use some device
  bool has_dead_indices = false;    // it also lists devices that it cannot use
  int status = 0;                   // of the call that failed, or Loaded::kNoSuchFunction
};

Answer ask_cuda();
Answer ask_nvml();
Answer ask_hip();

// A child each time: a library reads the masks only once, and may crash or hang.
Result<Answer> answer_of_child(const std::function<Result<Answer>()>& ask, int limit_ms);

Json encode_answer(const Answer& answer);
Answer decode_answer(const Json& json);

// The GPU that the first of its ids that this node knows belongs to.
std::optional<GpuRef> identify(const Node& node, const SeenDevice& device);

class Loaded {
 public:
  static constexpr int kNoSuchFunction = -1000;

  // The first of `names` that loads.
  static Result<Loaded> open_any(std::span<const char* const> names);
  static Result<Loaded> open(std::initializer_list<const char*> names) { return open_any(names); }

  void* handle() const { return handle_; }

  template <typename Signature>
  Signature* function(const char* name) const {
    return reinterpret_cast<Signature*>(dlsym(handle_, name));
  }
  // For the usual kind, which returns a status.
  template <typename... Args>
  int call(const char* name, Args... arguments) const {
    auto* found = function<int(Args...)>(name);
    return found != nullptr ? found(arguments...) : kNoSuchFunction;
  }

 private:
  explicit Loaded(void* handle) : handle_(handle) {}

  void* handle_;
};

using Uuid = std::array<unsigned char, 16>;
// "24a2cfec-4cdc-e7a6-d728-8ff68c320f89".
std::string uuid_text(const Uuid& uuid);

}  // namespace gpufence
