#include "capture_targets.hpp"

#include "chunks.hpp"
#include "targets.hpp"

#include <gputap/capture/packed_events.hpp>
#include <gputap/capture/recover.hpp>

namespace gputap::fuzz {
namespace {

// `recover` renames its output into place, so that needs a real folder.
class output_folder {
 public:
  output_folder() {
    const char* const chosen = std::getenv("TMPDIR");
    path_ = detail::concat(chosen != nullptr ? chosen : "/tmp", "/gputap-fuzz-XXXXXX");
    expect(::mkdtemp(path_.data()) != nullptr, "a temporary folder can be made");
  }
  output_folder(const output_folder&) = delete;
  output_folder& operator=(const output_folder&) = delete;
  ~output_folder() {
    ::unlink(file().c_str());
    ::rmdir(path_.c_str());
  }

  std::string file() const { return path_ + "/recovered.gputap"; }

 private:
  std::string path_;
};

// Each chunk has `size` words or fewer, and carries on the record that the one before it began.
void expect_round_trip(detail::word_view words, std::size_t size, std::uint32_t continued) {
  for (std::size_t at = 0; at < words.size(); at += size) {
    const detail::word_view part = words.part(at, std::min(size, words.size() - at));
    // A new packer has no room to spare from an earlier chunk, which would hide an overrun.
    detail::event_packer packer;
    detail::event_unpacker unpacker;
    const std::optional<detail::word_view> back = unpacker.unpack(packer.pack(part, continued));
    expect(back && back->bytes() == part.bytes(), "words unpack as they were");
  }
}

}  // namespace

// The salt chooses the command, and the checksums are made right.
bool capture_target(std::string_view input) {
  const loose_capture parts{input};
  const memory_file file{input.size() < sizeof parts.header ? std::string{input} : parts.bytes()};
  const std::span<const std::string_view> lines = command_lines();
  return !run_command(lines[parts.header.salt % lines.size()], file.path()).failure;
}

// The bytes serve as a packed chunk, and also as words to pack. The last two choose how those are
// split, and how many of them the packer is told belong to an earlier record.
bool packed_events_target(std::string_view input) {
  if (input.size() < 2) return false;
  const std::size_t size = 1 + std::size_t{static_cast<std::uint8_t>(input.back())};
  const std::uint32_t continued = static_cast<std::uint8_t>(input[input.size() - 2]) % 16U;
  expect_round_trip(detail::word_view{input}, size, continued);

  detail::event_unpacker unpacker;
  const std::optional<detail::word_view> words = unpacker.unpack(input);
  if (!words) return false;
  expect(words->size() <= 8 * input.size(), "a byte gives at most eight words");
  expect_round_trip(*words, words->size(), 0);
  expect_round_trip(*words, size, 0);
  return true;
}

void unpack_ring(std::string_view packed, const memory_file& into) {
  constexpr std::uint32_t largest = 4 << 20;
  detail::field_reader fields{packed};
  std::uint32_t size = 0;
  std::uint32_t offset = 0;
  std::string_view piece;
  for (fields(size); fields(offset, piece);) into.write_at(offset % largest, piece);
  into.resize(size % largest);
}

result<std::string> recover_ring(const memory_file& ring) {
  static const output_folder folder;
  if (const result<> made = recover(ring.path(), folder.file()); !made) return made.error();
  std::string bytes;
  expect(detail::read_file(linux_kernel{}, folder.file(), bytes, SIZE_MAX) == 0,
         "a recovery leaves its capture");
  return bytes;
}

bool crash_ring_target(std::string_view input) {
  const memory_file ring;
  unpack_ring(input, ring);
  const result<std::string> recovered = recover_ring(ring);
  if (!recovered) {
    expect_clear(recovered.error());
    return false;
  }
  expect(!run_command("report", memory_file{*recovered}.path()).failure,
         "what was recovered has a report");
  return true;
}

}  // namespace gputap::fuzz
