// The packing of event words: it loses nothing, whatever they are, and makes usual ones small.
#include <gputap/capture/packed_events.hpp>
#include <gputap/gpu_span.hpp>

#include <filesystem>
#include <random>

#include "record/rig.hpp"

namespace gputap::test {
namespace {

// Noise, with stretches that are or nearly are leaves and short records.
std::vector<std::uint64_t> any_words(std::mt19937_64& random) {
  namespace word = detail::word;
  std::vector<std::uint64_t> words;
  auto time = static_cast<std::uint32_t>(random());
  const auto small = [&] {
    return static_cast<std::uint32_t>(random() >> (64 - 1 - random() % 18));
  };
  const auto add = [&](std::uint32_t tag) {
    words.push_back(word::from_halves(time += small(), tag));
  };
  for (std::uint64_t left = random() % 200; left != 0; --left) {
    const std::uint64_t choice = random() % 8;
    if (choice == 0) {
      words.push_back(random() >> random() % 64);
    } else if (choice == 1) {
      add(word::long_tag(static_cast<word::record_type>(random() % 13), small() % 20));
    } else if (choice == 3) {
      for (int twice = 0; twice < 2; ++twice) {
        add(word::long_tag(static_cast<word::record_type>(random() % 13), 4 + small() % 2));
        words.insert(words.end(), {7, 8, 9, left});
      }
    } else {
      add(small() << word::site_shift);
      add(static_cast<std::uint32_t>(8 * words.size()) + (choice == 2 ? 4 * small() : 0) +
          word::end);
    }
  }
  return words;
}

TEST_CASE("any words unpack as they were, and a part of their bytes is refused") {
  std::mt19937_64 random{18};  // NOLINT(bugprone-random-generator-seed): it must repeat.
  detail::event_packer packer;
  detail::event_unpacker unpacker;
  for (int round = 0; round < 2000; ++round) {
    const std::vector<std::uint64_t> words = any_words(random);
    const std::string_view bytes = detail::bytes_in(std::span{words});
    auto continued = static_cast<std::uint32_t>(round % 3 == 0 ? random() % 30 : 0);
    const std::string_view packed = packer.pack(detail::word_view{bytes}, continued);
    const std::optional<detail::word_view> back = unpacker.unpack(packed);
    REQUIRE((back && back->bytes() == bytes));
    CHECK_FALSE(unpacker.unpack(packed.substr(0, random() % packed.size())));
  }
}

TEST_CASE("a run of scopes has the bytes that the manual gives") {
  const std::array<std::uint64_t, 4> words{0x0000'0100'0000'000c, 0x0000'0105'0000'0021,
                                           0x0000'0107'0000'0010, 0x0001'0106'0000'0031};
  using namespace std::string_view_literals;
  detail::event_unpacker unpacker;
  const auto back = unpacker.unpack("\4\0\0\0\x0a\x0c\3\0\0\1\5\0\4\0\2\0\xff\xff"sv);
  CHECK((back && back->bytes() == detail::bytes_of(words)));
}

TEST_CASE("records have the bytes that the manual gives, with a repeated head or without") {
  // Types 11, 8 and 11, at ticks 1 to 3. The second repeats the first's head.
  const std::array<std::uint64_t, 16> words{0x1'0000'042f, 1, 2, 3, 4,     //
                                            0x2'0000'0523, 1, 2, 3, 4, 9,  //
                                            0x3'0000'042f, 2, 2, 3, 4};
  using namespace std::string_view_literals;
  constexpr std::string_view bytes =
      "\x10\0\0\0"
      "\xbf\x21\1\x0f\2\4\6\x08"
      "\x87\x29\1\x10\x12"
      "\xbf\x21\1\1\2"sv;
  std::uint32_t continued = 0;
  detail::event_packer packer;
  CHECK(packer.pack(detail::word_view{detail::bytes_of(words)}, continued) == bytes);
  detail::event_unpacker unpacker;
  const auto back = unpacker.unpack(bytes);
  CHECK((back && back->bytes() == detail::bytes_of(words)));
}

TEST_CASE_FIXTURE(rig, "a capture takes at most 8 bytes for a scope, and 32 for a GPU span") {
  constexpr int frames = 100;
  constexpr int in_frame = 200;
  const auto bytes_for_each = [&](const std::function<void(int)>& event) {
    recording run{in_virtual_time};
    for (int frame = 0; frame < frames; ++frame) {
      GPUTAP_FRAME();
      for (int i = 0; i < in_frame; ++i) event(i);
    }
    CHECK(stop(run).losses.empty());
    return static_cast<double>(std::filesystem::file_size(path)) / (frames * in_frame);
  };
  CHECK(bytes_for_each([&](int i) {
          GPUTAP_SCOPE("draw");
          gpu.advance(i % 7 * 3us);
        }) <= 6.5);
  CHECK(bytes_for_each([&](int i) {
          GPUTAP_SCOPE("system");
          gpu.advance(i % 7 * 100us);
        }) <= 8);
  CHECK(bytes_for_each([&](int i) {
          gpu_span span = gpu_span::issue(i % 2 == 0 ? "shadows" : "lighting", "GL");
          gpu.advance(i % 7 * 100us);
          span.finish(gpu.now_ns() - 40'000, gpu.now_ns());
        }) <= 32);
}

}  // namespace
}  // namespace gputap::test
