// Collectives on numbers and bytes that the program, and no op, needs.
#include <algorithm>
#include <sstream>

#include "core/device.h"
#include "distributed/launch.h"
#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/common.h"

namespace oarlock::distributed {
namespace {

Tensor padded_bytes(std::string_view bytes, int64_t length) {
  std::string padded(bytes);
  padded.resize(length);
  const PlaceScope host(Place{});
  return from_host(padded.data(), {length}, kUInt8);
}

std::string bytes_in(const Tensor& x, int64_t length) {
  std::string bytes(length, '\0');
  narrow(x, 0, 0, length).copy_to_host(bytes.data(), kUInt8);
  return bytes;
}

std::pair<std::string, std::string> first_difference(const std::string& a, const std::string& b) {
  std::istringstream as(a);
  std::istringstream bs(b);
  std::pair<std::string, std::string> lines;
  while (lines.first == lines.second && (as || bs)) {
    if (!std::getline(as, lines.first)) lines.first = "nothing more";
    if (!std::getline(bs, lines.second)) lines.second = "nothing more";
  }
  return lines;
}

}  // namespace

Tensor host_numbers(const std::vector<int64_t>& numbers) {
  const PlaceScope host(Place{});
  return from_host(numbers.data(), {std::ssize(numbers)}, kInt64);
}

std::vector<int64_t> largest_over_ranks(const std::vector<int64_t>& numbers, const Group& group) {
  const Tensor own = host_numbers(numbers);
  return result_of({Collective::kAllReduce, own, own, ReduceOp::kMax}, {group})
      .to_vector<int64_t>();
}

std::vector<int64_t> gather_over_ranks(const std::vector<int64_t>& numbers, const Group& group) {
  const Tensor own = host_numbers(numbers);
  return result_of({Collective::kAllGather, own, own}, {group}).to_vector<int64_t>();
}

std::vector<std::string> all_gather_bytes(std::string_view bytes, const Group& group) {
  const std::vector<int64_t> lengths = gather_over_ranks({std::ssize(bytes)}, group);
  const Tensor own = padded_bytes(bytes, std::ranges::max(lengths));
  const Tensor all = result_of({Collective::kAllGather, own, own}, {group});
  std::vector<std::string> gathered;
  gathered.reserve(lengths.size());
  for (int64_t i = 0; i < std::ssize(lengths); ++i) {
    gathered.push_back(bytes_in(all[i], lengths[i]));
  }
  return gathered;
}

std::string broadcast_bytes(std::string_view bytes, int source, const Group& group) {
  const Tensor length = host_numbers({std::ssize(bytes)});
  broadcast(length, source, {group});
  const Tensor shared = padded_bytes(bytes, length.item<int64_t>());
  broadcast(shared, source, {group});
  return bytes_in(shared, shared.numel());
}

void require_agreement(const std::string& lines, const Group& group, std::string_view op) {
  const int first = communicator_of(group, op).ranks[0];
  const std::string firsts = broadcast_bytes(lines, first, group);
  const auto other =
      static_cast<int>(largest_over_ranks({lines == firsts ? -1 : get_rank()}, group)[0]);
  if (other < 0) return;
  const auto [expected, found] = first_difference(firsts, broadcast_bytes(lines, other, group));
  fail(ErrorKind::kInvalidArgument, op, "rank {} gave {}, but rank {} gave {}", first, expected,
       other, found);
}

}  // namespace oarlock::distributed
