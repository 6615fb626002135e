#include "ring.hpp"

#include <cstring>
#include <utility>

namespace gputap::inline v2::mock::internal {
namespace {

constexpr unsigned delta_bits = 27;
constexpr std::uint64_t delta_mask = (std::uint64_t{1} << delta_bits) - 1;
constexpr std::uint64_t time_extend = 30;
constexpr std::size_t longest_short_payload = 112;

constexpr std::uint64_t events_lost = 0x80000000;
constexpr std::uint64_t loss_count_stored = 0x40000000;

void append_word(std::string& data, std::uint64_t value) {
  const auto word = static_cast<std::uint32_t>(value);
  data.append(reinterpret_cast<const char*>(&word), sizeof word);
}

}  // namespace

std::uint64_t ring::write(std::uint64_t stamp, std::string_view payload, std::size_t most_pages) {
  const std::size_t padded = (payload.size() + 3) / 4 * 4;
  const bool is_long = padded > longest_short_payload;
  const std::size_t record_size = padded + (is_long ? 8 : 4);
  std::uint64_t delta = stamp - std::exchange(last_stamp_, stamp);
  std::uint64_t overwritten = 0;

  page* into = pages_.empty() ? &reader_ : &pages_.back();
  if (record_size + (delta > delta_mask ? 8 : 0) > into->room) {
    for (; pages_.size() >= most_pages; pages_.pop_front()) overwritten += pages_.front().events;
    into = &pages_.emplace_back(page{.stamp = stamp, .room = page_size_ - header_size});
    delta = 0;
  }

  std::string& data = into->data;
  const std::size_t before = data.size();
  if (delta > delta_mask) {
    append_word(data, (delta & delta_mask) << 5 | time_extend);
    append_word(data, delta >> delta_bits);
    delta = 0;
  }
  append_word(data, delta << 5 | (is_long ? 0 : padded / 4));
  if (is_long) append_word(data, padded + 4);
  data.append(payload).append(padded - payload.size(), '\0');
  into->room -= data.size() - before;
  ++into->events;
  lost_ += overwritten;
  return overwritten;
}

std::string ring::read() {
  std::uint64_t lost = 0;
  if (reader_.data.empty()) {
    if (pages_.empty()) return {};
    reader_ = std::move(pages_.front());
    pages_.pop_front();
    lost = std::exchange(lost_, 0);
  }

  std::string bytes(page_size_, '\0');
  const std::size_t end = header_size + reader_.data.copy(&bytes[header_size], reader_.data.size());
  std::uint64_t commit = reader_.data.size() | (lost > 0 ? events_lost : 0);
  if (lost > 0 && end + sizeof lost <= page_size_) {
    commit |= loss_count_stored;
    std::memcpy(&bytes[end], &lost, sizeof lost);
  }
  std::memcpy(bytes.data(), &reader_.stamp, sizeof reader_.stamp);
  std::memcpy(&bytes[commit_offset], &commit, sizeof commit);
  reader_.data.clear();
  reader_.stamp = last_stamp_;
  return bytes;
}

}  // namespace gputap::inline v2::mock::internal
