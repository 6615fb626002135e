// Numbers a session's sites, threads and counter sets, and queues their definitions for the
// capture.
#pragma once

#include <gputap/record/flight/flight_memory.hpp>
#include <gputap/record/rings/session_memory.hpp>
#include <gputap/record/scopes/abi.hpp>

#include <map>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

struct queued_chunk {
  chunk_type type{};
  std::uint32_t subject = 0;
  std::string payload{};
};

// A `captured_thread` that takes no allocation.
struct thread_description {
  std::uint32_t number = 0;
  std::int32_t tid = 0;
  std::array<char, sizeof(thread_slot::name)> name{};  // It ends with a null.
};

// What has been defined and queued since the collector last asked.
struct new_definitions {
  std::uint32_t sites_end = 0;  // A place in the site table.
  std::vector<thread_description> threads;
  std::vector<queued_chunk> chunks;  // Counter sets, and the records that modules have added.
};

// Not thread-safe. A call that throws defines nothing. A site allocates nothing, and nor does a
// thread, unless more than `threads_prepared_for` are waiting.
class directory {
 public:
  static constexpr std::size_t threads_prepared_for = 256;

  // Each definition also goes to `journal` at once, if there is one, so that a crash loses none.
  directory(session_memory& memory, flight_memory* journal)
      : sites_{memory.sites}, name_budget_{memory.name_budget}, journal_{journal} {
    threads_.reserve(threads_prepared_for);
    text_.reserve(site_table::longest_name);
    file_.reserve(site_table::longest_name);
    encoded_.reserve(2 * site_table::longest_name + entry_overhead);
    thread_.name.reserve(sizeof(thread_slot::name));
  }

  // A program has only so many sites with constant names, so they are held to no budget. Either
  // gives 0 for a new site that finds no room.
  std::uint32_t constant_site(std::string_view text, const name_origin& origin) noexcept {
    site_definition site{.text = shortened(text), .line = origin.line};
    if (origin.role != 0) site.role = static_cast<scope_role>(origin.role - 1);
    if (origin.file != nullptr) site.file = without_user_name(origin.file);
    const std::uint32_t known = sites_.find(site);
    return known != 0 ? known : define(site);
  }

  std::uint32_t run_time_site(std::string_view text) noexcept {
    const site_definition site{shortened(text)};
    if (const std::uint32_t known = sites_.find(site)) return known;
    const std::size_t cost = site.text.size() + entry_overhead;
    if (cost > name_budget_) return 0;
    name_budget_ -= cost;
    return define(site);
  }

  // For the events whose names found no room. Site 1 serves if even this finds none.
  std::uint32_t stand_in_site() noexcept {
    return std::max(constant_site("(too many names)", {}), 1U);
  }

  std::uint32_t counter_set(std::string_view encoded) {
    if (const auto known = sets_.find(encoded); known != sets_.end()) return known->second;
    const auto number = static_cast<std::uint32_t>(sets_.size());
    queued_chunk chunk{chunk_type::counter_set, number, std::string{encoded}};
    queue_.reserve(queue_.size() + 1);
    sets_.emplace(encoded, number);
    queue_.push_back(std::move(chunk));
    if (journal_ != nullptr) journal_->define(chunk_type::counter_set, number, encoded);
    return number;
  }

  // Gives it its number.
  void add_thread(thread_description& thread) {
    thread.number = thread_count_;
    describe_thread(thread);
    ++thread_count_;
  }

  void describe_thread(const thread_description& thread) {
    threads_.push_back(thread);
    thread_.tid = thread.tid;
    thread_.name = thread.name.data();
    journal(thread.number, thread_);
  }

  void queue(std::vector<queued_chunk> chunks) {
    for (const queued_chunk& chunk : chunks) queued_bytes_ += chunk.payload.size() + entry_overhead;
    queue_.insert(queue_.end(), std::move_iterator{chunks.begin()},
                  std::move_iterator{chunks.end()});
  }

  // The collector has stalled, or cannot keep up.
  bool is_backed_up() const noexcept { return queued_bytes_ > std::size_t{16} << 20; }
  bool has_too_many_threads() const noexcept { return threads_.size() >= 65'536; }

  void take_definitions(new_definitions& out) {
    out.sites_end = sites_.end();
    out.threads = threads_;
    threads_.clear();
    out.chunks = std::exchange(queue_, {});
    queued_bytes_ = 0;
  }

 private:
  static constexpr std::size_t entry_overhead =
      64;  // What a name or a chunk is charged for itself.

  // These two hold until their next call.
  std::string_view shortened(std::string_view text) noexcept {
    if (text.size() <= site_table::longest_name) return text;
    return text_.assign(text.substr(0, site_table::longest_name - 3)).append("...");
  }

  // Captures are passed around, and where a program was built should not say by whom.
  std::string_view without_user_name(std::string_view path) noexcept {
    constexpr std::string_view homes = "/home/";
    path = path.substr(0, site_table::longest_name);
    const std::size_t below = path.find('/', homes.size());
    if (!path.starts_with(homes) || below == std::string_view::npos) return path;
    return file_.assign(1, '~').append(path.substr(below));
  }

  std::uint32_t define(const site_definition& site) noexcept {
    const std::uint32_t number = sites_.add(site);
    if (number != 0) journal(number, site);
    return number;
  }

  template <class Record>
  void journal(std::uint32_t number, const Record& record) noexcept {
    if (journal_ == nullptr) return;
    encoded_.clear();
    journal_->define(record_kind<Record>::type, number, encoded_.record(record).bytes());
  }

  site_table& sites_;
  std::size_t name_budget_;
  flight_memory* journal_;
  std::map<std::string, std::uint32_t, std::less<>> sets_;  // By their encoded definitions.
  std::uint32_t thread_count_ = 0;
  std::vector<thread_description> threads_;
  std::vector<queued_chunk> queue_;
  std::size_t queued_bytes_ = 0;

  // Buffers that have all the room that they will need.
  std::string text_;
  std::string file_;
  captured_thread thread_;
  field_writer encoded_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
