// Numbers a session's sites, threads and counter sets, and queues their definitions for the
// capture.
#pragma once

#include <gputap/capture/event_word.hpp>
#include <gputap/capture/records.hpp>
#include <gputap/record/flight/flight_memory.hpp>
#include <gputap/record/scopes/abi.hpp>

#include <unordered_map>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

struct queued_chunk {
  chunk_type type{};
  std::uint32_t subject = 0;
  std::string payload{};
};

inline constexpr std::size_t entry_overhead = 64;  // Roughly a hash table's, for each entry.

struct text_hash : std::hash<std::string_view> {
  using is_transparent = void;
};
using numbering = std::unordered_map<std::string, std::uint32_t, text_hash, std::equal_to<>>;

// Not thread-safe. A call that throws defines nothing.
class directory {
 public:
  static constexpr std::size_t longest_name = 4096;
  static constexpr std::string_view stand_in_name = "(too many names)";

  // Each definition also goes to `journal` at once, if there is one, so that a crash loses none.
  explicit directory(std::size_t max_name_bytes = 0, flight_memory* journal = nullptr)
      : name_budget_{max_name_bytes}, journal_{journal} {}

  // A program has only so many sites with constant names, so they are held to no budget.
  std::uint32_t constant_site(std::string_view text, const name_origin& origin = {}) {
    site_definition site{.line = origin.line};
    if (origin.role != 0) site.role = static_cast<scope_role>(origin.role - 1);
    const std::string file = origin.file == nullptr ? "" : without_user_name(origin.file);
    site.file = file;
    return number_of(encoded(text, site));
  }

  // Empty when it is new, and would break the budget.
  std::optional<std::uint32_t> run_time_site(std::string_view text) {
    const std::string site = encoded(text, {});
    const std::size_t cost =
        sites_.contains(site) ? 0 : std::min(text.size(), longest_name) + entry_overhead;
    if (cost > name_budget_ || sites_.size() >= word::site_limit / 2) return std::nullopt;
    name_budget_ -= cost;
    return number_of(site);
  }

  std::uint32_t counter_set(std::string_view encoded) {
    if (const auto known = sets_.find(encoded); known != sets_.end()) return known->second;
    const auto number = static_cast<std::uint32_t>(sets_.size());
    define(sets_, encoded, number, {chunk_type::counter_set, number, std::string{encoded}});
    return number;
  }

  std::uint32_t add_thread(const captured_thread& thread) {
    describe_thread(threads_, thread);
    return threads_++;
  }

  void describe_thread(std::uint32_t number, const captured_thread& thread) {
    queue_.push_back({chunk_type::thread, number, encode_record(thread)});
    ++queued_threads_;
    journal(queue_.back());
  }

  void queue(std::vector<queued_chunk> chunks) {
    for (const queued_chunk& chunk : chunks) queued_bytes_ += chunk.payload.size() + entry_overhead;
    queue_.insert(queue_.end(), std::move_iterator{chunks.begin()},
                  std::move_iterator{chunks.end()});
  }

  // The collector has stalled, or cannot keep up.
  bool is_backed_up() const noexcept { return queued_bytes_ > std::size_t{16} << 20; }
  bool has_too_many_threads() const noexcept { return queued_threads_ >= 65'536; }

  std::vector<queued_chunk> take_definitions() noexcept {
    queued_bytes_ = queued_threads_ = 0;
    return std::exchange(queue_, {});
  }

 private:
  // Captures are passed around, and where a program was built should not say by whom.
  static std::string without_user_name(std::string_view path) {
    constexpr std::string_view homes = "/home/";
    path = path.substr(0, longest_name);
    const std::size_t below = path.find('/', homes.size());
    if (!path.starts_with(homes) || below == std::string_view::npos) return std::string{path};
    return concat("~", path.substr(below));
  }

  static std::string encoded(std::string_view text, site_definition site) {
    const std::string shortened =
        text.size() > longest_name ? concat(text.substr(0, longest_name - 3), "...") : "";
    site.text = shortened.empty() ? text : shortened;
    return encode_record(site);
  }

  std::uint32_t number_of(const std::string& site) {
    if (const auto known = sites_.find(site); known != sites_.end()) return known->second;
    const auto number = static_cast<std::uint32_t>(sites_.size() + 1);
    define(sites_, site, number, {chunk_type::names, number, site});
    return number;
  }

  void define(numbering& known, std::string_view text, std::uint32_t number, queued_chunk chunk) {
    if (queue_.size() == queue_.capacity()) queue_.reserve(2 * queue_.size() + 1);
    known.emplace(text, number);
    queue_.push_back(std::move(chunk));
    journal(queue_.back());
  }

  void journal(const queued_chunk& chunk) const noexcept {
    if (journal_ != nullptr) journal_->define(chunk.type, chunk.subject, chunk.payload);
  }

  numbering sites_;  // By their encoded definitions, as are the sets.
  numbering sets_;
  std::uint32_t threads_ = 0;
  std::size_t name_budget_;
  flight_memory* journal_;
  std::vector<queued_chunk> queue_;
  std::size_t queued_bytes_ = 0;
  std::size_t queued_threads_ = 0;
};

// A thread's run-time names, so that repeating one takes no lock.
class name_cache {
 public:
  std::optional<std::uint32_t> find(std::string_view text) const {
    const auto found = numbers_.find(text);
    return found == numbers_.end() ? std::nullopt : std::optional{found->second};
  }

  // Starts afresh when it is full.
  void add(std::string_view text, std::uint32_t number) {
    constexpr std::size_t most_bytes = std::size_t{1} << 20;
    if (bytes_ > most_bytes) *this = {};
    numbers_.emplace(text, number);
    bytes_ += text.size() + entry_overhead;
  }

 private:
  numbering numbers_;
  std::size_t bytes_ = 0;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
