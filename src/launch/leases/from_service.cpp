#include "launch/leases/from_service.h"

#include "base/json.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "fence/service_client.h"
#include "launch/leases/holders_text.h"
#include "launch/leases/mark.h"
#include "launch/leases/roots_word.h"
#include "launch/leases/waiting.h"
#include "node/discover.h"
#include "policy/supply.h"

namespace gpufence {
namespace {

// A service of release 0.1 takes any request for one to be fenced, and finds no GPUs in ours.
bool decides_no_leases(const Error& error) {
  return error.code == 0 && error.message == "the message lacks a list";
}

// The service learns of a GPU's fault only when the monitor next looks. This takes the faulty out of `need`.
Result<bool> are_sound(const Node& node, const Addresses& gpus, const LeaseRequest& request, Need& need) {
  const Unusable unusable = find_unusable(node, gpus, nvml_patience_ms(request));
  if (!unusable.cause) return true;
  for (Addresses& pool : need.pools)
    std::erase_if(pool, [&](const std::string& address) { return contains(unusable.gpus, address); });
  std::erase_if(need.pools, [&](const Addresses& pool) { return pool.size() < need.count; });
  if (need.pools.empty()) return *unusable.cause;
  return false;
}

class ServiceWaiter {
 public:
  ServiceWaiter(const Node& node, const LeaseRequest& request)
      : node_(node), request_(request), need_(request.need), mark_(request.terms.mark) {}

  Result<std::optional<Lease>> wait() {
    int64_t last_heard = 0;
    for (useconds_t pause = 1000;; pause = std::min(2 * pause, 200'000U)) {
      Result<ServiceCall> call = ServiceCall::start(wish());
      Result<Json> grant = call ? await_grant(*call) : call.take_error();
      if (grant && TRY(is_sound(list_at(*grant, "granted")))) return std::optional(TRY(take(*grant)));
      if (grant) continue;
      const int code = grant.error().code;
      if (decides_no_leases(grant.error())) return std::optional<Lease>();
      if (code != ECONNRESET && code != ECONNREFUSED) return grant.take_error();
      if (call || (code == ECONNRESET && last_heard == 0)) last_heard = monotonic_ms();
      const int64_t now = monotonic_ms();
      // Only the service shares a GPU, so whoever has asked it for a share has nowhere else to wait.
      if (last_heard == 0 || (now > last_heard + kServiceMayBeAwayMs && need_.memory == 0) ||
          (code == ECONNREFUSED && now >= deadline_))
        return std::optional<Lease>();
      usleep(pause);
    }
  }

 private:
  std::vector<std::string> holders() const {
    const std::vector<GpuRef> parts = node_.smallest_parts(node_.whole_gpus());
    Result<BoardReader> reader = BoardReader::open("");
    Board board = reader ? reader->read(node_.addresses_of(parts)).value_or({}) : Board{};
    std::vector<Hold> holds = Ledger().list().value_or({}).holds;
    std::erase_if(holds, [](const Hold& hold) {
      return !hold.is_established() || hold.gpus.empty() || hold.kind == kReservation || hold.kind == kDrain;
    });
    Supply supply = supply_of(node_, holds);
    std::vector<GpuRef> free = parts;
    std::erase_if(free, [&](const GpuRef& ref) {
      return !supply.parts[node_.address_of(ref)].is_free() || board.held.contains(node_.address_of(ref));
    });
    for (Hold& booking : bookings_in_the_way()) holds.push_back(std::move(booking));
    const bool may_pass_over = !free.empty() && !need_.by_name;
    return describe_holders(node_, board, holds,
                            may_pass_over ? find_computing(node_, free, nvml_patience_ms(request_)).users
                                          : std::vector<GpuUser>());
  }

  Json wish() const {
    Json wish = encode_need(need_);
    wish.update({{"ask", "lease"},
                 {"mark", mark_},
                 {"command_words", request_.command_words},
                 {"name", request_.terms.name},
                 {"receipt", request_.on_queued && request_.wait_ms != 0},
                 {"instead", need_.pools != request_.need.pools}});
    return wish;
  }

  Result<Json> await_grant(const ServiceCall& call) {
    // Whoever will not wait at all still waits for the service to decide.
    for (Result<Json> answer = call.next_answer();;) {
      if (answer && answer->contains("receipt")) {
        request_.on_queued();
        answer = call.next_answer();
      }
      if (answer && answer->contains("granted")) return answer;
      if (answer) place_ = static_cast<size_t>(number_at(*answer, "place"));
      if (!answer && (answer.error().code != ETIMEDOUT || place_ == 0)) return answer;
      const int64_t now = monotonic_ms();
      if (now >= deadline_) return gave_up(node_, request_, holders(), place_ - 1);
      if (request_.on_queued) request_.on_queued();
      if (now >= start_ + kQuietWaitMs && !std::exchange(has_told_, true))
        tell_of_wait(node_, request_, place_);
      answer = call.next_answer(
          std::min(deadline_, now < start_ + kQuietWaitMs ? start_ + kQuietWaitMs : INT64_MAX) - now);
    }
  }

  Result<bool> is_sound(const Addresses& granted) {
    if (place_ == 0) return are_sound(node_, granted, request_, need_);
    return are_sound(TRY(discover_node(Recall::own_too)), granted, request_, need_);
  }

  Result<Lease> take(const Json& grant) const {
    TRY(mark_self(mark_));
    const Addresses in_use = list_at(grant, "in_use");
    if (!in_use.empty() && request_.on_warning) {
      request_.on_warning(
          fail("another process is already computing on GPU {}", describe_addresses(node_, in_use))
              .hint("it keeps its access until it ends; 'gpufence status' names it"));
    }
    return Lease::from_service(list_at(grant, "granted"));
  }

  const Node& node_;
  const LeaseRequest& request_;
  Need need_;
  const uint64_t mark_;
  const int64_t start_ = request_.start_ms;
  const int64_t deadline_ = request_.deadline_ms();
  size_t place_ = 0;
  bool has_told_ = false;
};

}  // namespace

Result<std::optional<Lease>> lease_from_service(const Node& node, const LeaseRequest& request) {
  return ServiceWaiter(node, request).wait();
}

Result<std::optional<Addresses>> foresee_from_service(const Node& node, const LeaseRequest& request) {
  for (Need need = request.need;;) {
    Json wish = encode_need(need);
    wish["ask"] = "foresee";
    Result<Json> answer = ask_service(wish);
    if (!answer && (answer.error().code == ECONNREFUSED || decides_no_leases(answer.error())))
      return std::optional<Addresses>();
    const Addresses gpus = list_at(TRY(std::move(answer)), "granted");
    if (TRY(are_sound(node, gpus, request, need))) return std::optional(gpus);
  }
}

Error needs_service(std::string_view what) {
  return fail("{} needs the gpufence service, which is not running", what)
      .hint("'gpufence setup service' prints the lines with which root turns it on");
}

}  // namespace gpufence
