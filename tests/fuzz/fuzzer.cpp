// libFuzzer's entry points, for the target that GPUTAP_FUZZ_TARGET names. See `run`.
#include "chunks.hpp"
#include "targets.hpp"

#include <gputap/capture/packed_events.hpp>

#include <cstdio>
#include <cstdlib>
#include <random>

// NOLINTBEGIN(readability-identifier-naming): libFuzzer chose the names.
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

namespace {

using namespace gputap::fuzz;

const target* chosen_target = nullptr;

// Numbers in a capture are mostly times and counts, whose faults lie at the ends of their range.
void change_number(std::string& payload, std::minstd_rand& random, bool is_aligned) {
  std::uint64_t number = 0;
  if (payload.size() < sizeof number) return;
  std::size_t at = random() % (payload.size() - sizeof number + 1);
  if (is_aligned) at -= at % sizeof number;
  std::memcpy(&number, &payload[at], sizeof number);
  const std::uint64_t bit = std::uint64_t{1} << random() % 64;
  const std::array<std::uint64_t, 9> choices{
      0,           UINT64_MAX, 0x7ff0'0000'0000'0000, std::uint64_t{1} << 62,
      bit,         ~bit,       number + bit,          number - bit,
      random() % 8};
  std::memcpy(&payload[at], &choices[random() % choices.size()], sizeof number);
}

// Few changes to packed bytes still unpack, so the words of an `EVN!` are mostly changed unpacked.
void change_packed_word(std::string& payload, std::minstd_rand& random) {
  gputap::detail::event_unpacker unpacker;
  const std::optional<gputap::detail::word_view> unpacked = unpacker.unpack(payload);
  if (!unpacked) return;
  std::string words{unpacked->bytes()};
  change_number(words, random, /*is_aligned=*/true);
  std::uint32_t continued = 0;
  payload = gputap::detail::event_packer{}.pack(gputap::detail::word_view{words}, continued);
}

// Changes that keep the framing whole, which few changes of bytes would.
void change_chunks(loose_capture& parts, std::minstd_rand& random) {
  std::vector<loose_chunk>& chunks = parts.chunks;
  const auto any = [&] {
    return chunks.begin() + static_cast<std::ptrdiff_t>(random() % chunks.size());
  };
  const auto chunk = any();
  switch (random() % 12) {
    case 0: chunks.insert(any(), loose_chunk{*chunk}); break;
    case 1: chunks.erase(chunk); break;
    case 2: std::iter_swap(chunk, any()); break;
    case 3: chunk->subject = static_cast<std::uint32_t>(random() % 4); break;
    case 4:
    case 5:
    case 6: {
      std::string& payload = chunk->payload;
      const std::size_t size = payload.size();
      payload.resize(size + 16);
      payload.resize(
          LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(payload.data()), size, payload.size()));
      break;
    }
    default:
      if (chunk->type == gputap::detail::chunk_type::packed_events) {
        change_packed_word(chunk->payload, random);
      } else {
        change_number(chunk->payload, random, chunk->type == gputap::detail::chunk_type::events);
      }
  }
  if (random() % 2 == 0) parts.header.salt = static_cast<std::uint32_t>(random());
}

}  // namespace

// libelf 0.188 itself leaks the sections' names of some damaged files. The tests under ASan still
// show that gputap frees what it takes from libelf.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const char* __lsan_default_suppressions() { return "leak:libelf.so"; }

// With no target chosen, it lists them.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* const name = std::getenv("GPUTAP_FUZZ_TARGET");
  for (const target& each : targets) {
    if (name == nullptr) std::puts(std::string{each.name}.c_str());
    if (name != nullptr && each.name == name) chosen_target = &each;
  }
  if (name == nullptr) std::exit(0);
  if (chosen_target != nullptr) return 0;
  std::fprintf(stderr, "There is no target `%s`. Unset GPUTAP_FUZZ_TARGET to list them.\n", name);
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen_target->run({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned seed) {
  std::minstd_rand random{seed};
  if (chosen_target->run != capture_target || random() % 16 == 0) {
    return LLVMFuzzerMutate(data, size, room);
  }
  char* const bytes = reinterpret_cast<char*>(data);
  loose_capture parts{{bytes, size}};
  if (parts.chunks.empty()) return LLVMFuzzerMutate(data, size, room);
  change_chunks(parts, random);
  return parts.bytes().copy(bytes, room);
}
// NOLINTEND(readability-identifier-naming)
