#include "capture_targets.hpp"

#include "chunks.hpp"
#include "targets.hpp"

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

}  // namespace

// The salt chooses the command, and the checksums are made right.
bool capture_target(std::string_view input) {
  const loose_capture parts{input};
  const memory_file file{input.size() < sizeof parts.header ? std::string{input} : parts.bytes()};
  const std::span<const std::string_view> lines = command_lines();
  return !run_command(lines[parts.header.salt % lines.size()], file.path()).failure;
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
