// What a frame's time went on, and the figures that show it. docs/slow-frames.md has the rules.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gputap::inline v2::detail {

enum class frame_cause : std::uint8_t {
  cpu_bound,
  cpu_starved,
  blocked,
  gpu_bound,
  other_client,
  clocked_down,
  paced,
  inconclusive,
};

struct cause_words {
  std::string_view key;  // For JSON, where it never changes.
  std::string_view text;
};

// In the order of `frame_cause`. The page gives each cause a colour and a marker by its position,
// so a new one goes at the end.
inline constexpr auto causes = std::to_array<cause_words>({
    {"cpu_bound", "CPU-bound"},
    {"cpu_starved", "CPU-starved"},
    {"blocked", "blocked"},
    {"gpu_bound", "GPU-bound"},
    {"other_client", "delayed by another client"},
    {"clocked_down", "GPU clocked down"},
    {"paced", "paced by vsync or a limiter"},
    {"inconclusive", "inconclusive"},
});

constexpr const cause_words& words_for(frame_cause cause) {
  return causes[static_cast<std::size_t>(cause)];
}

struct evidence {
  std::string_view what{};  // "CPU time", "scope".
  std::string name{};       // Of the scope, pass or client, if it is one. The app's own bytes.
  double ns = 0;
  std::optional<double> typical_ns{};
};

struct frame_verdict {
  std::uint64_t frame = 0;
  std::uint64_t time_ns = 0;
  bool is_slow = false;  // Then the cause is that of its extra time, and otherwise of all its time.
  frame_cause cause = frame_cause::inconclusive;
  std::string subject{};  // The scope, pass or client to blame. Empty if there is no one.
  std::vector<detail::evidence> evidence{};  // The most telling first.
  std::string note{};                        // A sentence with no full stop, or nothing.
  std::string_view missing{};                // What would settle it, if it is inconclusive.

  void add(std::string_view what, double ns, std::optional<double> typical_ns = {},
           std::string name = {}) {
    evidence.push_back({what, std::move(name), ns, typical_ns});
  }

  void add_note(std::string_view sentence) { (note += note.empty() ? "" : ". ") += sentence; }

  void give_up(std::string_view what_is_missing) {
    cause = frame_cause::inconclusive;
    subject.clear();
    missing = what_is_missing;
  }
};

}  // namespace gputap::inline v2::detail
