// The stacks of one recorded process: taken from its exchange, unwound, and kept without any of the
// stack's memory.
#pragma once

#include "module_files.hpp"
#include "unwind.hpp"

#include <gputap/os/mapping.hpp>

#include <deque>
#include <map>
#include <set>

namespace gputap::command {

// All that one capture gets, numbered from 0.
struct stack_records {
  std::vector<detail::code_module> modules;
  std::vector<detail::code_place> places;
  std::vector<detail::call_stack> stacks;
  std::string samples;  // Encoded, end to end.
  bool lacks_oldest = false;
};

// The times of a capture.
struct capture_window {
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  bool ends_suddenly = false;  // So it also wants the samples that nobody had asked for.
};

// Copies of one module's places, so that they can be named while samples go on being taken.
struct places_to_name {
  detail::code_module module;
  std::string path{};  // Of its file. Empty if that is not at hand.
  std::uint64_t changed_unix_ns = 0;
  std::map<std::uint32_t, detail::code_place> places{};  // By number.

  void name();
};

// Not thread-safe.
class process_stacks {
 public:
  // Null while the process has not finished making the file.
  static std::unique_ptr<process_stacks> open(const std::string& path, module_files& files);

  void take_wanted_samples();
  void take_all_samples();  // It takes no more after this.

  int pid() const { return pid_; }
  bool has_samples_in(const capture_window& window) const;

  // One for each window. This is where the places get their names.
  std::vector<stack_records> records_for(std::span<const capture_window> windows);

  // For a process that still runs: name the places that no earlier call has given, hand them back,
  // and then ask for the records.
  std::vector<places_to_name> new_places_in(const capture_window& window);
  void take_names(const places_to_name& named);
  stack_records records_in(const capture_window& window) const;

 private:
  struct sample_block {
    std::string samples{};  // Encoded.
    std::uint64_t latest_ns = 0;
  };

  struct known_module {
    detail::code_module record;
    bool is_gputaps = false;
    std::shared_ptr<const module_file> file{};
    std::unique_ptr<unwind_table> table{};
  };

  process_stacks(detail::mapping memory, module_files& files);

  stacks::exchange& shared() const { return *reinterpret_cast<stacks::exchange*>(memory_.data()); }
  void take_samples(std::initializer_list<stacks::slot_state> states, bool was_asked_for);
  detail::stack_sample unwind_sample(const stacks::raw_sample& raw,
                                     std::span<const std::byte> memory);
  bool is_call_of_driver(const unwound_stack& callers) const;
  std::optional<code_address> find(std::uint64_t address, std::uint64_t time_ns);
  std::uint32_t module_for(const stacks::loaded_range& range);
  std::shared_ptr<const module_file> open_vdso(const std::string& build_id);
  std::uint32_t module_named(std::string_view name);
  std::uint32_t place_for(const code_address& in);

  template <class Visit>
  void for_each_sample(const capture_window& window, Visit visit) const;
  std::map<std::uint32_t, std::set<std::uint32_t>> places_by_module(
      std::span<const capture_window> windows) const;
  void name_places_in(std::span<const capture_window> windows);
  void name_system_call(detail::stack_sample& sample) const;

  detail::mapping memory_;
  module_files& files_;
  int pid_;
  std::uint64_t started_ns_;
  std::uint64_t latest_ns_ = 0;

  std::deque<known_module> modules_;
  std::map<const stacks::loaded_range*, std::uint32_t> module_of_range_;
  std::vector<detail::code_place> places_;
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::uint32_t> place_numbers_;
  std::vector<detail::call_stack> stacks_;
  std::map<std::vector<std::uint32_t>, std::uint32_t> stack_numbers_;

  std::set<std::uint32_t> places_given_;  // By `new_places_in`.
  // The names of functions that are not the app's, by module and address.
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::string> library_functions_;
  std::deque<sample_block> samples_;  // Oldest first.
  std::string unasked_samples_;
  std::uint64_t dropped_until_ns_ = 0;
};

}  // namespace gputap::command
