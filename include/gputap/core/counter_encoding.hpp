// Counters' descriptions as bytes, for captures and for the broker's messages.
#pragma once

#include <gputap/core/counter.hpp>
#include <gputap/core/fields.hpp>

namespace gputap::inline v2::detail {

void counter_fields(auto&& io, auto& counter) {
  io(counter.device, counter.name, counter.unit, counter.description, counter.kind,
     counter.counting, counter.owner, counter.disturbs, counter.internal, counter.simulated,
     counter.precedence, counter.scale, counter.resolution, counter.sample_period_ns,
     counter.maximum, counter.coarsest);
}

// Each counter is prefixed with its length, so that a later version can append to it.
inline std::string encode_counters(std::span<const counter_info> counters) {
  const auto packed = [](const std::vector<std::uint32_t>& positions) {
    field_writer list;
    for (const std::uint32_t position : positions) list(position);
    return list.bytes();
  };
  field_writer all;
  for (const counter_info& counter : counters) {
    field_writer one;
    counter_fields(one, counter);
    one(static_cast<std::uint32_t>(counter.terms.size()));
    for (const ratio_term& term : counter.terms) {
      one(term.scale, packed(term.numerators), packed(term.denominators));
    }
    all(one.bytes());
  }
  return all.bytes();
}

inline std::optional<std::vector<counter_info>> decode_counters(std::string_view bytes) {
  const auto unpacked = [](std::string_view packed) {
    std::vector<std::uint32_t> positions(packed.size() / sizeof(std::uint32_t));
    field_reader list{packed};
    for (std::uint32_t& position : positions) list(position);
    return positions;
  };
  std::vector<counter_info> counters;
  const auto add_counter = [&](field_reader& one) {
    counter_info& counter = counters.emplace_back();
    counter_fields(one, counter);
    std::uint32_t terms = 0;
    for (one(terms); terms != 0; --terms) {
      double scale = 0;
      std::string_view numerators;
      std::string_view denominators;
      if (!one(scale, numerators, denominators)) return false;
      counter.terms.push_back({unpacked(numerators), unpacked(denominators), scale});
    }
    return true;
  };
  if (!decode_list(bytes, add_counter)) return std::nullopt;
  return counters;
}

}  // namespace gputap::inline v2::detail
