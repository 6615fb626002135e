// What adding a Mali's dump to the totals costs, against the same work a word at a time.
#include <gputap/core/accumulate.hpp>

#include <stdexcept>

#include "harness.hpp"

namespace gputap::bench {
namespace {

// A G76 with ten cores and four L2 slices.
constexpr std::size_t dump_blocks = 16;
constexpr std::size_t dump_words = dump_blocks * detail::words_per_block;
constexpr std::uint64_t timed_dumps = 20'000;

// Allocated as the adapter's are, so the dump has no lucky alignment.
struct buffers {
  std::vector<std::uint32_t> dump = std::vector<std::uint32_t>(dump_words);
  std::vector<std::uint64_t> plain_totals = std::vector<std::uint64_t>(dump_words);
  std::vector<detail::block_totals> totals{dump_blocks};
};

[[gnu::noinline]] bool accumulate_scalar(std::uint64_t* __restrict totals,
                                         const std::uint32_t* __restrict dump) {
  bool saturated = false;
#pragma GCC unroll 8
  for (std::size_t i = 0; i < dump_words; ++i) {
    std::uint32_t word = dump[i];
    asm("" : "+r"(word));  // Costs nothing, and keeps the loop from being vectorised.
    totals[i] += word;
    if (word == detail::saturated_word) [[unlikely]] {
      asm volatile("");  // A predicted branch is faster here than a chain of flags.
      saturated = true;
    }
  }
  return saturated;
}

template <class Accumulate>
double ns_per_dump(Accumulate accumulate) {
  const auto all = [&] {
    for (std::uint64_t i = 0; i < timed_dumps; ++i) {
      benchmark::DoNotOptimize(accumulate());
      benchmark::ClobberMemory();
    }
  };
  return cpu_ns(CLOCK_THREAD_CPUTIME_ID, all) / timed_dumps;
}

// The figure is how many times faster than the scalar loop, which runs right beside it.
outcome against_scalar(bool (*accumulate)(detail::block_totals*, const std::uint32_t*,
                                          std::size_t)) {
  buffers in;
  for (std::uint32_t i = 0; i < dump_words; ++i) in.dump[i] = i * 2'654'435'761U;
  const double scalar =
      ns_per_dump([&] { return accumulate_scalar(in.plain_totals.data(), in.dump.data()); });
  const double ns =
      ns_per_dump([&] { return accumulate(in.totals.data(), in.dump.data(), dump_blocks); });
  for (std::size_t i = 0; i < dump_words; ++i) {
    if (in.totals[i / detail::words_per_block][i % detail::words_per_block] != in.plain_totals[i]) {
      throw std::runtime_error{"the totals differ from the scalar loop's"};
    }
  }
  return {ns, scalar / ns};
}

[[maybe_unused]] const bool dump_benchmarks[] = {
    add("dump/widest", [] { return against_scalar(detail::accumulate_blocks); }),
    add("dump/128_bit", [] { return against_scalar(detail::accumulate_128); }),
};

}  // namespace
}  // namespace gputap::bench
