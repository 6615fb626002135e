// The recent past of a session, in fixed memory that may be a file's. See
// docs/reference/capture-format.md.
//
//   +--------+--------------------+---------------------------------+--------+-------------+
//   | header | definitions  ->    | step 3 | step 4 | free | step 2 | owners | blocks      |
//   +--------+--------------------+---------------------------------+--------+-------------+
//              only grow                    newest ^      ^ oldest   the rings', in a file
//
// The history is a circular list of steps, one for each time that the collector emptied the
// threads' rings. A capture can start at any step. Every size and position is stored after what it
// covers, so the memory makes sense at whatever instruction its process dies.
#pragma once

#include <gputap/capture/records.hpp>

#include <atomic>

namespace gputap::inline v2::detail {

inline constexpr std::uint32_t history_version = 2;
inline constexpr std::size_t history_alignment = std::size_t{64} << 10;  // No page is larger.

// Chunks that only a history has, beside `step_start`.
inline constexpr chunk_type resume_chunk{four_letters("OPEN")};   // Words that resume a ring.
inline constexpr chunk_type tail_chunk{four_letters("TAIL")};     // How far its ring has been read.
inline constexpr chunk_type present_chunk{four_letters("HERE")};  // The clients before a step.

// Of the definitions' room, what names and threads leave to counter sets and problems.
inline constexpr std::size_t kept_for_counters = std::size_t{512} << 10;

constexpr std::uint64_t aligned_size(std::uint64_t bytes) {
  return (bytes + history_alignment - 1) / history_alignment * history_alignment;
}

// The blocks of the threads' rings come after a table that has one word for each. It is 0 for a
// free block, and otherwise tells the ring, and how many blocks that has had before.
namespace block_area {
inline constexpr int ring_shift = 44;

constexpr std::uint64_t owner(std::uint32_t ring, std::uint64_t sequence) {
  return (std::uint64_t{ring} + 1) << ring_shift | sequence;
}
constexpr std::uint32_t ring_of(std::uint64_t owner) {
  return static_cast<std::uint32_t>(owner >> ring_shift) - 1;
}
constexpr std::uint64_t sequence_of(std::uint64_t owner) {
  return owner & ((std::uint64_t{1} << ring_shift) - 1);
}

constexpr std::size_t table_bytes(std::size_t blocks) {
  return static_cast<std::size_t>(aligned_size(blocks * sizeof(std::uint64_t)));
}
constexpr std::size_t bytes(std::size_t blocks, std::size_t block_bytes) {
  return table_bytes(blocks) + blocks * block_bytes;
}
}  // namespace block_area

struct history_header {
  std::array<char, 8> magic = history_magic;
  std::uint32_t version = history_version;
  std::uint32_t blocks = 0;
  std::uint64_t definitions_capacity = 0;
  std::uint64_t history_capacity = 0;
  std::uint64_t block_bytes = 0;
  clock_anchor first{};

  std::uint64_t definitions_size = 0;
  std::uint64_t names = 0;  // With those that found no room.
  std::uint64_t threads = 0;
  std::uint64_t oldest = 0;  // These two count all bytes ever put in the history.
  std::uint64_t newest = 0;

  std::uint64_t history_offset() const { return history_alignment + definitions_capacity; }
  std::uint64_t block_area_offset() const { return history_offset() + history_capacity; }
};

// Begins a step, and tells how things stood before it.
struct step_start {
  clock_anchor anchor{};
  loss_totals totals{};
};

template <>
struct record_kind<step_start> {
  static constexpr chunk_type type{four_letters("STEP")};
  static void fields(auto& io, auto& start) {
    io(start.anchor.ticks, start.anchor.ns, start.totals.frames_begun, start.totals.losses);
  }
};

inline void publish(std::uint64_t& field, std::uint64_t value) noexcept {
  std::atomic_ref{field}.store(value, std::memory_order_release);
  std::atomic_signal_fence(std::memory_order_seq_cst);  // Nor may later stores come before it.
}
inline std::uint64_t published(std::uint64_t& field) noexcept {
  return std::atomic_ref{field}.load(std::memory_order_acquire);
}

// A chunk whose checksum is 0 has none, as in a history that no file holds and in older rings.
inline chunk_header with_checksum(chunk_header chunk, std::string_view payload) noexcept {
  chunk.checksum = chunk.checksum_for(0, payload);
  return chunk;
}
inline bool is_intact(const chunk_header& chunk, std::string_view payload) noexcept {
  return chunk.checksum == 0 || chunk.checksum == chunk.checksum_for(0, payload);
}

// Does not own its memory, which starts with the header.
class history {
 public:
  // Gives a payload of an earlier format in today's, or nothing if that is the same.
  using converter = std::optional<std::string> (*)(chunk_type, std::string_view);

  explicit history(char* memory, converter convert = nullptr) noexcept
      : memory_{memory}, convert_{convert}, end_{published(header().newest)} {}

  history_header& header() const noexcept { return *reinterpret_cast<history_header*>(memory_); }

  std::string_view definitions() const noexcept {
    return {memory_ + history_alignment,
            static_cast<std::size_t>(published(header().definitions_size))};
  }

  void use_checksums() noexcept { has_checksums_ = true; }

  // Drops the oldest chunks to make room. False if even all of them would not do.
  bool append(chunk_type type, std::uint32_t subject, std::string_view payload) noexcept {
    history_header& state = header();
    const std::uint64_t size = sizeof(chunk_header) + payload.size();
    while (end_ + size - state.oldest > state.history_capacity) {
      if (state.oldest == state.newest) return false;
      publish(state.oldest, state.oldest + sizeof(chunk_header) + header_at(state.oldest).size);
    }
    const chunk_header chunk{0, type, subject, static_cast<std::uint32_t>(payload.size())};
    put(bytes_of(has_checksums_ ? with_checksum(chunk, payload) : chunk));
    put(payload);
    return true;
  }

  void commit() noexcept { publish(header().newest, end_); }
  void abandon_step() noexcept { end_ = header().newest; }

  // Calls `visit(position, header)` for each committed chunk from `position` on. False if one
  // reaches past the end.
  template <class Visit>
  bool for_each_chunk(std::uint64_t position, Visit visit) const {
    for (const std::uint64_t end = header().newest; position != end;) {
      if (end - position < sizeof(chunk_header)) return false;
      const chunk_header chunk = header_at(position);
      if (end - position - sizeof chunk < chunk.size) return false;
      visit(position, chunk);
      position += sizeof chunk + chunk.size;
    }
    return true;
  }

  std::string payload_at(std::uint64_t position) const {
    const chunk_header chunk = header_at(position);
    std::string payload(chunk.size, '\0');
    get(position + sizeof(chunk_header), payload.data(), payload.size());
    return converted(chunk.type, std::move(payload));
  }

  // `definitions` holds payloads as they were stored, so pass each through this.
  std::string converted(chunk_type type, std::string payload) const {
    if (convert_ == nullptr) return payload;
    std::optional<std::string> upgraded = convert_(type, payload);
    return upgraded ? *std::move(upgraded) : std::move(payload);
  }

 private:
  char* ring() const noexcept { return memory_ + header().history_offset(); }

  void put(std::string_view bytes) noexcept {
    const std::uint64_t at = end_ % header().history_capacity;
    const std::size_t first = bytes.copy(ring() + at, header().history_capacity - at);
    bytes.substr(first).copy(ring(), bytes.size());
    end_ += bytes.size();
  }

  void get(std::uint64_t position, void* into, std::size_t size) const noexcept {
    const std::string_view all{ring(), static_cast<std::size_t>(header().history_capacity)};
    const std::size_t first = all.copy(static_cast<char*>(into), size, position % all.size());
    all.copy(static_cast<char*>(into) + first, size - first);
  }

  chunk_header header_at(std::uint64_t position) const noexcept {
    chunk_header chunk;
    get(position, &chunk, sizeof chunk);
    return chunk;
  }

  char* memory_;
  converter convert_;
  bool has_checksums_ = false;
  std::uint64_t end_;  // Of what has been appended, committed or not.
};

}  // namespace gputap::inline v2::detail
