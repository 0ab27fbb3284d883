// Collectives on host memory, by the transport.
#include <fmt/ranges.h>

#include <array>
#include <cstring>

#include "backends/collectives/progress.h"
#include "backends/collectives/transport.h"

namespace oarlock::distributed {
namespace {

// It goes ahead of each message, since a transport would fill part of a larger tensor silently.
struct Header {
  int64_t dtype;
  int64_t count;
  bool operator==(const Header&) const = default;
};

class HostExchange final : public Exchange {
 public:
  HostExchange(const Channel& channel, std::string description)
      : Exchange(std::move(description), channel.seconds_allowed()), channel_(channel) {}

  void start(const OarlockCollective& collective) {
    void* request = nullptr;
    require(transport().start(channel_.native, &collective, &request), "start " + description);
    requests_.push_back(request);
  }

  void start_header(const CollectiveCall& call) {
    header_ = expected_ = {call.dtype, call.block_elements()};
    OarlockCollective collective =
        for_plugin({{.kind = call.kind, .peer = call.peer, .dtype = OARLOCK_INT64}, {2}});
    (call.kind == Collective::kSend ? collective.input : collective.output) = &header_;
    start(collective);
  }

  // A transport would combine the bytes of unlike calls silently. So the ranks also reduce a hash
  // of the call and its complement, whose maxima stay those only if all hashes are equal.
  void start_comparison(const CollectiveCall& call) {
    const std::array cells = {static_cast<int64_t>(call.kind), static_cast<int64_t>(call.reduction),
                              call.peer, call.dtype, call.block_elements()};
    const auto hash = static_cast<int64_t>(std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(cells.data()), sizeof(cells)}));
    own_hashes_ = {hash, ~hash};
    OarlockCollective collective = for_plugin(
        {{.kind = Collective::kAllReduce, .reduction = Reduction::kMax, .dtype = OARLOCK_INT64},
         {2}});
    collective.input = own_hashes_.data();
    collective.output = largest_hashes_.data();
    start(collective);
  }

  // It ends only when no request can touch the buffers any more.
  bool advance() override {
    for (; next_ < requests_.size(); ++next_) {
      int32_t is_finished = 0;
      if (transport().test(requests_[next_], &is_finished) != OARLOCK_OK) {
        failure_ = transport().last_error();
      } else if (is_finished == 0) {
        return false;
      }
    }
    check(header_ == expected_, {}, "{} got a message of {} {} elements", description,
          header_.count, static_cast<DType>(header_.dtype));
    if (largest_hashes_ != own_hashes_) failure_ = "the ranks called different collectives";
    if (!failure_.empty()) {
      fail(ErrorKind::kExternal, {},
           "{} failed on rank {}: {}. FLAGS_check_collectives=1 finds ranks whose calls differ",
           description, communicator_at(0).rank, failure_);
    }
    return true;
  }

 private:
  const Channel& channel_;
  SmallVector<void*, 2> requests_;
  int next_ = 0;
  Header header_ = {};
  Header expected_ = {};
  std::array<int64_t, 2> own_hashes_ = {};
  std::array<int64_t, 2> largest_hashes_ = {};
  std::string failure_;
};

void* address_of(const Tensor& x) { return x.defined() ? host_data(x) : nullptr; }

}  // namespace

std::shared_ptr<Exchange> start_on_host(const CollectiveCall& call, const Tensor& input,
                                        const Tensor& result, std::string description) {
  const Channel& channel = channel_of(call);
  OarlockCollective collective = for_plugin(call);
  collective.input = address_of(input);
  collective.output = address_of(result);
  if (channel.native == nullptr) {
    if (collective.count > 0 && result.defined()) {
      std::memcpy(collective.output, collective.input, collective.count * collective.item_bytes);
    }
    return nullptr;
  }
  auto exchange = std::make_shared<HostExchange>(channel, std::move(description));
  std::vector<std::shared_ptr<Exchange>> done;
  const auto lock = lock_transport();
  if (call.is_between_two()) {
    exchange->start_header(call);
  } else if (channel.may_be_checked) {
    exchange->start_comparison(call);
  }
  // An empty message goes too, or one that should be empty and is not would be left over.
  if (collective.count > 0 || call.is_between_two()) exchange->start(collective);
  done = watch(exchange);
  return exchange;
}

void run_on_host(const CollectiveCall& call, const Tensor& input, const Tensor& result,
                 std::string description) {
  if (const auto exchange = start_on_host(call, input, result, std::move(description))) {
    wait_for(*exchange);
  }
}

void compare_calls(const Channel& channel, std::string_view text, std::string description) {
  constexpr int64_t kBytes = 1024;
  const Tensor own = make_host_tensor({kBytes}, kUInt8);
  std::memset(host_data(own), 0, kBytes);
  text.copy(host_data<char>(own), kBytes - 1);
  const Tensor all = make_host_tensor({channel.size(), kBytes}, kUInt8);
  run_on_host(
      {{.kind = Collective::kAllGather, .communicator = channel.number, .dtype = OARLOCK_UINT8},
       {kBytes}},
      own, all, std::move(description));
  std::map<std::string_view, std::vector<int>> callers;
  for (int i = 0; i < channel.size(); ++i) {
    callers[host_data<char>(all) + i * kBytes].push_back(channel.ranks[i]);
  }
  if (callers.size() == 1) return;
  std::string lines;
  for (const auto& [called, ranks] : callers) {
    lines += fmt::format("\n  rank {}: {}", fmt::join(ranks, ", "), called);
  }
  fail(ErrorKind::kPreconditionNotMet, {}, "the ranks differ in collective #{} of {}:{}",
       channel.collective_count, channel.name, lines);
}

}  // namespace oarlock::distributed
