// Parses the DRM keys of /proc/PID/fdinfo/FD.
#pragma once

#include <gputap/core/clients.hpp>
#include <gputap/core/text.hpp>

namespace gputap::inline v2::detail {

struct engine_fields {
  std::string name{};
  std::optional<std::uint64_t> busy_ns{};
  std::optional<std::uint64_t> cycles{};
  std::optional<std::uint64_t> total_cycles{};
  std::optional<std::uint64_t> max_hz{};
  std::optional<std::uint64_t> capacity{};

  bool tells_busy_time() const noexcept { return busy_ns || (cycles && (total_cycles || max_hz)); }
};

struct fdinfo_fields {
  std::string driver{};  // Empty when the descriptor is no client.
  std::string pci_address{};
  std::string client_name{};
  std::optional<std::uint64_t> client_id{};
  std::vector<engine_fields> engines{};
  std::vector<memory_region> regions{};
  std::optional<std::uint64_t> evicted_bytes{};  // Only amdgpu tells.
  std::size_t bad_lines = 0;
};

class fdinfo_parser {
 public:
  // A repeated key keeps its last value. A line that makes no sense is counted, and left out.
  static fdinfo_fields parse(std::string_view text) {
    fdinfo_parser parser;
    while (!text.empty()) {
      std::string_view value = take_until(text, '\n');
      const std::string_view key = take_until(value, ':');
      if (!parser.add_line(key, trim(value))) ++parser.out_.bad_lines;
    }
    std::erase_if(parser.out_.engines,
                  [](const engine_fields& each) { return !each.tells_busy_time(); });
    return std::move(parser.out_);
  }

 private:
  static constexpr std::size_t most_names = 64;
  static constexpr std::size_t longest_name = 128;

  struct unit {
    std::string_view name;
    std::uint64_t factor;
  };
  using units = std::initializer_list<unit>;

  static std::optional<std::uint64_t> quantity(std::string_view text, units allowed) {
    const std::size_t blank = std::min(text.find_first_of(" \t"), text.size());
    const std::optional<std::uint64_t> number = parse_number<std::uint64_t>(text.substr(0, blank));
    const auto* const found = std::ranges::find(allowed, trim(text.substr(blank)), &unit::name);
    if (!number || found == allowed.end() || *number > UINT64_MAX / found->factor)
      return std::nullopt;
    return *number * found->factor;
  }

  static std::optional<std::uint64_t> bytes(std::string_view text) {
    return quantity(text, {{"", 1}, {"KiB", 1 << 10}, {"MiB", 1 << 20}, {"GiB", 1 << 30}});
  }

  template <class Entry>
  static bool set(std::vector<Entry>& list, std::string_view name,
                  std::optional<std::uint64_t> Entry::* member, std::optional<std::uint64_t> value,
                  bool replace = true) {
    if (!value || name.empty() || name.size() > longest_name) return false;
    auto entry = std::ranges::find(list, name, &Entry::name);
    if (entry == list.end()) {
      if (list.size() == most_names) return false;
      entry = list.insert(entry, Entry{.name = std::string{name}});
    }
    if (replace || !((*entry).*member)) (*entry).*member = value;
    return true;
  }

  bool add_line(std::string_view key, std::string_view value) {
    if (key == "amd-evicted-vram") return (out_.evicted_bytes = bytes(value)).has_value();
    return !key.starts_with("drm-") || add(key.substr(4), value);
  }

  // Longer prefixes come before those that they start with.
  bool add(std::string_view key, std::string_view value) {
    const auto text = [&](std::string& into) {
      into = value.substr(0, longest_name);
      return true;
    };
    if (key == "driver") return text(out_.driver);
    if (key == "pdev") return text(out_.pci_address);
    if (key == "client-name") return text(out_.client_name);
    if (key == "client-id") return (out_.client_id = quantity(value, {{"", 1}})).has_value();

    const auto strip = [&](std::string_view prefix) {
      const bool found = key.starts_with(prefix);
      if (found) key.remove_prefix(prefix.size());
      return found;
    };
    const auto engine = [&](auto member, units allowed) {
      return set(out_.engines, key, member, quantity(value, allowed));
    };
    if (strip("engine-capacity-"))
      return value != "0" && engine(&engine_fields::capacity, {{"", 1}});
    if (strip("engine-")) return engine(&engine_fields::busy_ns, {{"ns", 1}, {"", 1}});
    if (strip("cycles-")) return engine(&engine_fields::cycles, {{"", 1}});
    if (strip("total-cycles-")) return engine(&engine_fields::total_cycles, {{"", 1}});
    if (strip("maxfreq-")) {
      return engine(&engine_fields::max_hz,
                    {{"", 1}, {"Hz", 1}, {"KHz", 1000}, {"kHz", 1000}, {"MHz", 1'000'000}});
    }

    const auto region = [&](auto member, bool replace = true) {
      return set(out_.regions, key, member, bytes(value), replace);
    };
    if (strip("total-")) return region(&memory_region::total_bytes);
    if (strip("shared-")) return region(&memory_region::shared_bytes);
    if (strip("resident-")) return region(&memory_region::resident_bytes);
    if (strip("purgeable-")) return region(&memory_region::purgeable_bytes);
    if (strip("active-")) return region(&memory_region::active_bytes);
    if (strip("memory-"))
      return region(&memory_region::resident_bytes, /*replace=*/false);  // An old alias.
    return true;
  }

  fdinfo_fields out_;
};

}  // namespace gputap::inline v2::detail
