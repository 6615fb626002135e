// Keeps the names of one queue's passes few, and the same from frame to frame.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace gputap::injected {

// Not thread-safe. Texts are known here by their hashes alone, so its memory is bounded.
class pass_names {
 public:
  // Later passes of a frame that are described alike share one number.
  static constexpr std::uint32_t most_alike = 32;

  // Work of frame 0, which is none, is numbered afresh each time.
  void begin(std::uint64_t frame) {
    if (frame != 0 && frame == frame_) return;
    frame_ = frame;
    ++round_;
    if (alike_.size() > most_names) alike_.clear();
  }

  // Some apps put the frame's number in a label. So once there are many names, a new one must come
  // in two frames before it is used.
  bool admits(std::string_view text) {
    const std::size_t hash = hash_of(text);
    if (admitted_.contains(hash)) return true;
    if (admitted_.size() >= most_names) return false;
    if (admitted_.size() >= names_on_trust) {
      sighting& last = candidates_[hash % candidates_.size()];
      // One that came in the previous frame keeps its place, or two could displace each other.
      if (last.hash != hash && (last.hash == 0 || last.round + 1 < round_)) last = {hash, round_};
      if (last.hash != hash || last.round == round_) return false;
    }
    admitted_.insert(hash);
    return true;
  }

  // Counts the frame's passes of that description from 1, and stops at one above `most_alike`.
  std::uint32_t number_of(std::string_view description) {
    auto& [round, count] = alike_[hash_of(description)];
    if (round != round_) count = 0;
    round = round_;
    return count += count <= most_alike ? 1 : 0;
  }

 private:
  static constexpr std::size_t names_on_trust = 512;
  static constexpr std::size_t most_names = 8192;

  struct sighting {
    std::size_t hash = 0;
    std::uint64_t round = 0;
  };

  static std::size_t hash_of(std::string_view text) { return std::hash<std::string_view>{}(text); }

  std::uint64_t frame_ = 0;
  std::uint64_t round_ = 0;
  std::unordered_set<std::size_t> admitted_;
  std::array<sighting, 1024> candidates_{};
  std::unordered_map<std::size_t, std::pair<std::uint64_t, std::uint32_t>> alike_;
};

}  // namespace gputap::injected
