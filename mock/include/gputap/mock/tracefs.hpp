// A simulated machine's tracefs: what the code under test did to it, its faults, and further
// events.
#pragma once

#include <gputap/mock/machine.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gputap::inline v2::mock {

enum class page_fault {
  long_commit,  // The header claims more data than a page holds.
  long_record,  // The first record claims to run far past the end of the page.
};

// A copyable, thread-safe handle. A full buffer overwrites its oldest page and flags the loss.
// Trace clocks other than mono, mono_raw and boot run 3.14 s ahead of the machine's clock.
class tracefs {
 public:
  explicit tracefs(const machine& of) : machine_{of} {}

  std::vector<std::string> instances() const;  // Their names, sorted.

  // How often a control file of the global buffer was opened for writing, or its pages for reading.
  std::uint64_t global_buffer_touches() const;

  // Summed over all buffers, past and present. An event counts once in each that it went to.
  std::uint64_t written_events() const;
  std::uint64_t overwritten_events() const;

  // Spoils the next page that is read from any buffer.
  void corrupt_next_page(page_fault fault = page_fault::long_commit) const;

  // Adds a tracepoint, or finds the one of that name, and returns its id. `format` is the text of
  // its format file after the common fields.
  std::uint16_t add_event(std::string_view system, std::string_view name,
                          std::string_view format) const;

  // Fires a tracepoint now. `fields` is its record from offset 8. False when there is no such id or
  // CPU, or the record cannot fit a page.
  bool emit(std::uint16_t id, std::string_view fields, int cpu = 0, int pid = 0) const;

 private:
  machine machine_;
};

}  // namespace gputap::inline v2::mock
