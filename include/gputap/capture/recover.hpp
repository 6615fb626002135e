// Makes a capture of the crash ring that a dead process has left.
#pragma once

#include <gputap/capture/history_window.hpp>
#include <gputap/capture/reader.hpp>
#include <gputap/capture/ring_tracker.hpp>

#include <limits.h>

namespace gputap::inline v2 {
namespace detail {

class crash_ring_reader {
 public:
  static result<crash_ring_reader> open(const std::string& path) {
    crash_ring_reader ring{path};
    if (!ring.fd_) {
      return errno_error(ring.fd_.error_number(), "read " + path,
                         "Give the path that was the profiler's `crash_ring`");
    }
    if (const result<> loaded = ring.load(); !loaded) return loaded.error();
    return ring;
  }

  // The file that `output` leads to, if a capture may take its place.
  result<std::string> destination(const std::string& output) const {
    struct stat64 ring{};
    struct stat64 there{};
    if (::stat64(output.c_str(), &there) != 0 && !output.empty()) return output;
    ::fstat64(fd_.get(), &ring);
    const bool is_ring = there.st_dev == ring.st_dev && there.st_ino == ring.st_ino;
    std::array<char, PATH_MAX> real{};
    if (!is_ring && S_ISREG(there.st_mode) && ::realpath(output.c_str(), real.data()) != nullptr) {
      return std::string{real.data()};
    }
    return make_error(std::errc::invalid_argument, "write " + output,
                      is_ring ? "that is the crash ring itself" : "that is not a regular file",
                      "Choose another output");
  }

  error damage() const { return refusal("the crash ring is damaged", "Record again"); }

  result<> write_to(capture_writer& out) {
    const history past{reinterpret_cast<char*>(memory_.data()),
                       header_.version == 1 ? format_1::upgrade_payload : nullptr};
    const std::vector<history_step> steps = steps_in(past);
    if (steps.empty()) {
      return refusal("the process died before it had recorded anything, or the ring is damaged",
                     "Record again");
    }
    window_writer window{past, out};
    window.write_from(steps.front());
    const auto pass_over = [](std::uint64_t /*position*/, const chunk_header& /*chunk*/) {};
    if (!past.for_each_chunk(header_.oldest, pass_over)) {
      out.add(refusal("its history is damaged, so the later part of that is missing",
                      "Record again for a whole one"));
    }
    if (lacks_rings_) {
      out.add(refusal("it is cut short, so some threads' last events are missing",
                      "Recover the original, or copy all of it"));
    }

    // The threads' own rings hold what came after the last step.
    std::uint64_t last_ticks = window.last_anchor().ticks;
    std::vector<frame_tick> frames{{window.frames_begun()}};
    for (std::uint32_t ring_number = 0; ring_number < header_.thread_rings; ++ring_number) {
      const auto tail = window.tails().find(ring_number);
      const std::vector<std::uint64_t> words =
          unread_words(ring_number, tail == window.tails().end() ? 0 : tail->second);
      for (std::span<const std::uint64_t> rest = words; !rest.empty();) {
        const auto part = rest.first(std::min<std::size_t>(rest.size(), 1 << 16));
        out.write(chunk_type::events, ring_number, bytes_in(part));
        rest = rest.subspan(part.size());
      }
      ring_tracker tracker = tracker_after(past, steps.back(), ring_number);
      tracker.follow(words, frames);
      last_ticks = std::max(last_ticks, tracker.latest_ticks());
    }
    window.write_anchor(extrapolated(window.last_anchor(), last_ticks));
    const std::uint64_t frame = std::ranges::max(frames, {}, &frame_tick::number).number;
    const captured_trigger crash{trigger_kind::crash, frame, window.last_anchor().ns};
    return window.finish({&crash, 1}, frame);
  }

 private:
  static constexpr std::uint64_t largest_part = std::uint64_t{2} << 30;

  explicit crash_ring_reader(const std::string& path)
      : path_{path}, fd_{{}, linux_kernel::open(path.c_str(), O_RDONLY | O_NONBLOCK)} {}

  error refusal(std::string_view cause, std::string_view remedy) const {
    return make_error(std::errc::illegal_byte_sequence, "read " + path_, cause, remedy);
  }

  bool read_at(std::uint64_t offset, void* into, std::size_t size) const {
    return read_fully(fd_.get(), offset, into, size) == static_cast<long>(size);
  }

  // Each name or thread beyond those defined costs a stand-in, and there are such only once the
  // definitions have run out of room, or for the one that was being defined.
  bool has_sane_counts() const {
    const bool is_full = header_.definitions_size > history_alignment &&
                         header_.definitions_size + kept_for_counters + history_alignment >
                             header_.definitions_capacity;
    const std::uint64_t defined = header_.definitions_size / sizeof(chunk_header);
    return header_.names <= (is_full ? capture_limits::names.most : defined + 1) &&
           header_.threads <= (is_full ? capture_limits::threads.most : defined + 1) &&
           header_.thread_rings <= capture_limits::rings.most;
  }

  result<> load() {
    if (!read_at(0, &header_, sizeof header_) || header_.magic != history_magic) {
      return refusal(header_.magic == capture_magic ? "it is a capture already"
                                                    : "it is not a gputap crash ring",
                     "Give the file that was the profiler's `crash_ring`");
    }
    if (header_.version == 0 || header_.version > history_version) {
      return refusal("its format is version " + std::to_string(header_.version), "Update gputap");
    }
    struct flock writer{};
    writer.l_type = F_RDLCK;
    if (::fcntl(fd_.get(), F_GETLK, &writer) == 0 && writer.l_type != F_UNLCK) {
      return refusal(concat("process ", std::to_string(writer.l_pid), " is still recording to it"),
                     "Wait for it to end, or kill it");
    }
    struct stat64 file{};
    ::fstat64(fd_.get(), &file);
    const auto size = static_cast<std::uint64_t>(file.st_size);
    const auto is_sane = [&](std::uint64_t bytes) {
      return bytes >= history_alignment && bytes <= largest_part &&
             bytes % sizeof(std::uint64_t) == 0;
    };
    if (!is_sane(header_.definitions_capacity) || !is_sane(header_.history_capacity) ||
        !is_sane(header_.thread_ring_bytes) || header_.thread_ring_offset(0) > size ||
        header_.definitions_size > header_.definitions_capacity ||
        header_.newest - header_.oldest > header_.history_capacity || !has_sane_counts()) {
      return damage();
    }
    const std::uint64_t rings =
        (size - header_.thread_ring_offset(0)) / aligned_size(header_.thread_ring_bytes);
    lacks_rings_ = rings < header_.thread_rings;
    header_.thread_rings =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(header_.thread_rings, rings));
    memory_.resize(header_.thread_ring_offset(0) / sizeof(std::uint64_t));
    if (!read_at(0, memory_.data(), header_.thread_ring_offset(0))) return damage();
    std::memcpy(memory_.data(), &header_, sizeof header_);  // As it was checked.
    return {};
  }

  // The collector clears what it has read, so the words end at a record that starts with 0.
  std::vector<std::uint64_t> unread_words(std::uint32_t ring_number, std::uint64_t tail) const {
    std::vector<std::uint64_t> words(header_.thread_ring_bytes / sizeof(std::uint64_t));
    if (tail >= words.size() || !read_at(header_.thread_ring_offset(ring_number), words.data(),
                                         header_.thread_ring_bytes)) {
      return {};
    }
    std::rotate(words.begin(), words.begin() + static_cast<std::ptrdiff_t>(tail), words.end());
    std::size_t last = 0;
    std::size_t end = 0;
    while (end < words.size() && words[end] != 0) {
      last = end;
      const bool is_long = (words[end] & word::kind_mask) == word::long_record;
      end += 1 + (is_long ? word::length_of(words[end]) : 0);
    }
    // Only a scope's own word can be torn: its time is stored after its tag.
    const bool is_torn =
        end >= words.size() || (end != 0 && (words[last] & word::kind_mask) != word::long_record &&
                                word::high_half(words[last]) == 0);
    words.resize(is_torn ? last : end);
    return words;
  }

  static ring_tracker tracker_after(const history& past, const history_step& last,
                                    std::uint32_t ring_number) {
    ring_tracker tracker;
    std::vector<frame_tick> frames;
    past.for_each_chunk(last.position, [&](std::uint64_t position, const chunk_header& chunk) {
      if (chunk.subject != ring_number ||
          (chunk.type != resume_chunk && chunk.type != chunk_type::events))
        return;
      std::vector<std::uint64_t> words(chunk.size / sizeof(std::uint64_t));
      past.payload_at(position).copy(reinterpret_cast<char*>(words.data()),
                                     words.size() * sizeof(std::uint64_t));
      tracker.follow(words, frames);
    });
    return tracker;
  }

  // No anchor follows the last events, so the clock's rate over the whole run places them.
  clock_anchor extrapolated(const clock_anchor& last, std::uint64_t ticks) const {
    const clock_anchor& first = header_.first;
    const double ns_per_tick = last.ticks <= first.ticks
                                   ? 1
                                   : static_cast<double>(last.ns - first.ns) /
                                         static_cast<double>(last.ticks - first.ticks);
    const double ns = static_cast<double>(ticks - last.ticks) * ns_per_tick;
    return {ticks, last.ns + static_cast<std::uint64_t>(std::min(ns, 0x1p61))};
  }

  std::string path_;
  descriptor<linux_kernel> fd_;
  history_header header_{.magic = {}};
  std::vector<std::uint64_t> memory_;
  bool lacks_rings_ = false;
};

}  // namespace detail

// The capture holds the ring's history, up to each thread's last event; scopes that were open then
// are unfinished. The ring is left as it is, and so is an existing `output` if this fails.
inline result<> recover(const std::string& crash_ring, const std::string& output) {
  result<detail::crash_ring_reader> ring = detail::crash_ring_reader::open(crash_ring);
  if (!ring) return ring.error();
  const result<std::string> to = ring->destination(output);
  if (!to) return to.error();
  const std::string draft = detail::concat(*to, ".", std::to_string(::getpid()), ".part");
  const auto under_final_name = [&](error failure) {
    failure.operation = "write " + output;
    return failure;
  };
  const auto write = [&]() -> result<> {
    result<detail::capture_writer> writer = detail::capture_writer::open(draft);
    if (!writer) return under_final_name(writer.error());
    if (result<> written = ring->write_to(*writer); !written) {
      return writer->status() ? written : under_final_name(written.error());
    }
    capture_visitor checks;
    if (const result<capture> made = capture::open(draft); !made || !made->visit(checks)) {
      return ring->damage();
    }
    if (::rename(draft.c_str(), to->c_str()) == 0) return {};
    return detail::errno_error(errno, "write " + output, "Give the path of a file");
  };
  result<> outcome = write();
  if (!outcome) ::unlink(draft.c_str());
  return outcome;
}

}  // namespace gputap::inline v2
