// Reads the crash ring that a dead process has left.
#pragma once

#include <gputap/capture/history_window.hpp>
#include <gputap/capture/ring_tracker.hpp>
#include <gputap/capture/unfinished_capture.hpp>

namespace gputap::inline v2::detail {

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

  result<> check_output(const std::string& output) const {
    struct stat64 ring{};
    struct stat64 there{};
    if (::stat64(output.c_str(), &there) != 0 && !output.empty()) return {};
    ::fstat64(fd_.get(), &ring);
    const bool is_ring = there.st_dev == ring.st_dev && there.st_ino == ring.st_ino;
    if (!is_ring && S_ISREG(there.st_mode)) return {};
    return make_error(std::errc::invalid_argument, "write " + output,
                      is_ring ? "that is the crash ring itself" : "that is not a regular file",
                      "Choose another output");
  }

  // Its process, and when that began to record.
  capture_info info() {
    const history all = past();
    const std::string_view defined = all.definitions();
    const std::string_view rest = defined.substr(std::min(defined.size(), sizeof(chunk_header)));
    capture_info first;
    if (header_.version != 1) field_reader{rest}.record(first);
    return first;
  }

  error damage() const { return refusal("the crash ring is damaged", "Record again"); }

  // `ending` is empty, or the kind of the capture's one trigger.
  result<> write_to(capture_writer& out, std::optional<trigger_kind> ending) {
    const history all = past();
    const std::vector<history_step> steps = steps_in(all);
    if (steps.empty()) return too_early();
    window_writer window{all, out};
    window.write_from(steps.front());
    const auto pass_over = [](std::uint64_t /*position*/, const chunk_header& /*chunk*/) {};
    if (is_history_damaged_ || !all.for_each_chunk(header_.oldest, pass_over)) {
      out.add(missing("its history is damaged, so the later part of that is missing",
                      "Record again for a whole one"));
    }
    if (is_cut_short_) {
      out.add(missing("it is cut short, so some threads' last events are missing",
                      "Recover the original, or copy all of it"));
    }
    const last_events last = write_last_events(out, steps.back(), nullptr);
    const clock_anchor end = extrapolated(window.last_anchor(), last.ticks);
    out.add(end);
    const std::uint64_t frame = std::max(last.frame, window.frames_begun());
    std::vector<captured_trigger> triggers;
    if (ending) triggers.push_back({*ending, frame, end.ns});
    return window.finish(triggers, frame);
  }

  // Adds what the capture that the process was writing lacks, and finishes it.
  result<> complete(unfinished_capture written) {
    if (is_history_damaged_) return damage();
    // The file is written before the history, so the blocks still have all that it lacks.
    const history all = past();
    const std::vector<history_step> steps = steps_in(all);
    if (steps.empty()) return too_early();
    if (written.last_anchor.ticks < steps.back().start.anchor.ticks) {
      return refusal("it has gone further than the capture that was being written", "Record again");
    }
    result<capture_writer> out = written.resume();
    if (!out) return out.error();
    window_writer{all, *out}.write_definitions_beyond(written.defined.info);
    const last_events last = write_last_events(*out, steps.back(), &written.words);
    out->add(extrapolated(written.last_anchor, last.ticks));
    out->add(loss_totals{std::max(last.frame, written.defined.info.frames_begun),
                         written.defined.dropped});
    return out->finish();
  }

 private:
  static constexpr std::uint64_t largest_part = std::uint64_t{2} << 30;
  static constexpr std::uint64_t smallest_block = 4096;

  using block_offsets = std::map<std::uint64_t, std::uint64_t>;  // In the file, by sequence.
  using word_counts = std::map<std::uint32_t, std::uint64_t>;    // By ring.

  struct last_events {
    std::uint64_t ticks = 0;
    std::uint64_t frame = 0;
  };

  explicit crash_ring_reader(const std::string& path)
      : path_{path}, fd_{{}, linux_kernel::open(path.c_str(), O_RDONLY | O_NONBLOCK)} {}

  error refusal(std::string_view cause, std::string_view remedy) const {
    return make_error(std::errc::illegal_byte_sequence, "read " + path_, cause, remedy);
  }

  error missing(std::string_view cause, std::string_view remedy) const {
    return make_error(std::errc::illegal_byte_sequence, "read all of " + path_, cause, remedy);
  }

  error too_early() const {
    return refusal("the process died before it had recorded anything, or the ring is damaged",
                   "Record again");
  }

  history past() noexcept {
    return history{reinterpret_cast<char*>(memory_.data()),
                   header_.version == 1 ? format_1::upgrade_payload : nullptr};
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
           header_.threads <= (is_full ? capture_limits::threads.most : defined + 1);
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
    const auto is_sane = [&](std::uint64_t bytes, std::uint64_t least = history_alignment) {
      return bytes >= least && bytes <= largest_part && bytes % sizeof(std::uint64_t) == 0;
    };
    const std::uint64_t area = header_.block_area_offset();
    if (!is_sane(header_.definitions_capacity) || !is_sane(header_.history_capacity) ||
        !is_sane(header_.block_bytes, smallest_block) || area > size ||
        header_.blocks > (header_.version == 1 ? capture_limits::rings.most
                                               : largest_part / header_.block_bytes) ||
        header_.definitions_size > header_.definitions_capacity ||
        header_.newest - header_.oldest > header_.history_capacity || !has_sane_counts()) {
      return damage();
    }
    memory_.resize(static_cast<std::size_t>(area / sizeof(std::uint64_t)));
    if (!read_at(0, memory_.data(), static_cast<std::size_t>(area))) return damage();
    std::memcpy(memory_.data(), &header_, sizeof header_);  // As it was checked.
    if (header_.version != 1) {
      if (!are_definitions_intact()) return damage();
      cut_history_at_damage();
    }
    find_blocks(size);
    return {};
  }

  bool are_definitions_intact() {
    for (std::string_view rest = past().definitions(); !rest.empty();) {
      chunk_header chunk;
      if (rest.size() < sizeof chunk) return false;
      std::memcpy(&chunk, rest.data(), sizeof chunk);
      const std::string_view payload = rest.substr(sizeof chunk, chunk.size);
      if (!is_intact(chunk, payload)) return false;
      rest.remove_prefix(sizeof chunk + payload.size());
    }
    return true;
  }

  // It then ends with the last step that is known to be whole.
  void cut_history_at_damage() {
    const history all = past();
    std::uint64_t step = header_.oldest;
    const auto check = [&](std::uint64_t position, const chunk_header& chunk) {
      // Zeros would pass for a chunk with no checksum, but for their type.
      is_history_damaged_ = is_history_damaged_ || chunk.type == chunk_type{} ||
                            !is_intact(chunk, all.payload_at(position));
      if (!is_history_damaged_ && chunk.type == record_kind<step_start>::type) step = position;
    };
    if (!all.for_each_chunk(header_.oldest, check)) is_history_damaged_ = true;
    if (is_history_damaged_) header_.newest = all.header().newest = step;
  }

  // In format 1 each ring is one block, and they lie in order with no table.
  void find_blocks(std::uint64_t file_size) {
    const bool has_table = header_.version != 1;
    std::vector<std::uint64_t> owners(header_.blocks);
    std::uint64_t offset = header_.block_area_offset();
    if (has_table) {
      is_cut_short_ = !read_at(offset, owners.data(), owners.size() * sizeof(std::uint64_t));
      offset += block_area::table_bytes(owners.size());
    }
    for (std::uint32_t index = 0; index < owners.size(); ++index) {
      const std::uint64_t owner = has_table ? owners[index] : block_area::owner(index, 0);
      if (block_area::ring_of(owner) < capture_limits::rings.most) {
        const bool is_there = offset + header_.block_bytes <= file_size;
        if (is_there) blocks_[block_area::ring_of(owner)][block_area::sequence_of(owner)] = offset;
        is_cut_short_ |= !is_there;
      }
      offset += has_table ? header_.block_bytes : aligned_size(header_.block_bytes);
    }
  }

  // The threads' own rings hold what came after the history's last step. `written` is null, or
  // tells how many of each ring's words the output has already.
  last_events write_last_events(capture_writer& out, const history_step& last_step,
                                word_counts* written) {
    const history all = past();
    std::map<std::uint32_t, ring_tracker> trackers;
    word_counts tails;
    std::vector<frame_tick> frames{frame_tick{}};
    all.for_each_chunk(last_step.position, [&](std::uint64_t position, const chunk_header& chunk) {
      if (!blocks_.contains(chunk.subject)) return;
      const std::string payload = all.payload_at(position);
      if (chunk.type == tail_chunk) field_reader{payload}(tails[chunk.subject]);
      if (chunk.type != resume_chunk && chunk.type != chunk_type::events) return;
      std::vector<std::uint64_t> words(payload.size() / sizeof(std::uint64_t));
      payload.copy(reinterpret_cast<char*>(words.data()), words.size() * sizeof(std::uint64_t));
      trackers[chunk.subject].follow(words, frames);
    });

    last_events last;
    bool has_dropped = false;
    for (const auto& [ring, blocks] : blocks_) {
      const std::vector<std::uint64_t> words = whole_records(words_from(tails[ring], blocks));
      trackers[ring].take_has_seen_gap();
      trackers[ring].follow(words, frames);
      has_dropped |= trackers[ring].take_has_seen_gap();
      last.ticks = std::max(last.ticks, trackers[ring].latest_ticks());
      const std::uint64_t skipped = written == nullptr ? 0 : (*written)[ring] - tails[ring];
      std::span rest = std::span{words}.subspan(
          static_cast<std::size_t>(std::min<std::uint64_t>(skipped, words.size())));
      while (!rest.empty()) {
        const auto part = rest.first(std::min<std::size_t>(rest.size(), 1 << 16));
        out.write(chunk_type::events, ring, bytes_in(part));
        rest = rest.subspan(part.size());
      }
    }
    if (has_dropped) {
      out.add(make_error(std::errc::no_buffer_space, "count the events that were dropped last",
                         "the process ended first, so more may be lost than is listed",
                         "Raise `ring_bytes`, or record less"));
    }
    last.frame = std::ranges::max(frames, {}, &frame_tick::number).number;
    return last;
  }

  // A ring's memory from that position on.
  std::vector<std::uint64_t> words_from(std::uint64_t position, const block_offsets& blocks) const {
    const auto block_bytes = static_cast<std::size_t>(header_.block_bytes);
    const std::size_t block_words = block_bytes / sizeof(std::uint64_t);
    std::vector<std::uint64_t> words;
    for (std::uint64_t sequence = position / block_words; blocks.contains(sequence); ++sequence) {
      words.resize(words.size() + block_words);
      read_at(blocks.at(sequence), &words[words.size() - block_words], block_bytes);
    }
    if (words.empty()) return words;
    const auto first = words.begin() + static_cast<std::ptrdiff_t>(position % block_words);
    if (header_.version == 1) {
      std::rotate(words.begin(), first, words.end());  // Its one block was a circle.
    } else {
      words.erase(words.begin(), first);
    }
    return words;
  }

  // Memory is cleared before a ring uses it, so the words end at a record that starts with 0.
  static std::vector<std::uint64_t> whole_records(std::vector<std::uint64_t> words) {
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

  // No anchor follows the last events, so the clock's rate over the whole run places them.
  clock_anchor extrapolated(const clock_anchor& last, std::uint64_t ticks) const {
    const clock_anchor& first = header_.first;
    ticks = std::max(ticks, last.ticks);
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
  std::map<std::uint32_t, block_offsets> blocks_;  // By ring.
  bool is_cut_short_ = false;
  bool is_history_damaged_ = false;
};

}  // namespace gputap::inline v2::detail
