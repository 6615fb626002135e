#include <gputap/analysis/packed_table.hpp>

#include <support/support.hpp>

#include <rapidcheck.h>

#include <map>

namespace gputap::test {
namespace {

TEST_CASE("a packed table gives back whatever was set, in any order") {
  using table = detail::packed_table<3>;
  using change = std::tuple<std::uint16_t, std::uint64_t, std::int8_t, std::uint8_t>;
  CHECK(rc::check([](const std::vector<change>& changes) {
    constexpr std::size_t rows = 3 * table::page_rows;
    table packed;
    std::map<std::size_t, table::row> plain;
    for (const auto& [where, any, small, shift] : changes) {
      const table::row values{any, static_cast<std::uint64_t>(std::int64_t{small}),
                              (std::uint64_t{1} << 60) + (any >> shift % 64)};
      packed.set(where % rows, values);
      plain[where % rows] = values;
    }
    RC_ASSERT(packed.size() == (plain.empty() ? 0 : plain.rbegin()->first + 1));
    for (std::size_t at = 0; at <= rows; ++at) {
      RC_ASSERT(packed.has(at) == plain.contains(at));
      RC_ASSERT(packed.get(at) == (plain.contains(at) ? plain.at(at) : table::row{}));
      RC_ASSERT(packed.get(at, 2) == packed.get(at)[2]);
    }
  }));
}

}  // namespace
}  // namespace gputap::test
