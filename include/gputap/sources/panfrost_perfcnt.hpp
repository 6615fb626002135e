// A Mali GPU's hardware counters, through the panfrost driver.
#pragma once

#include <gputap/core/select.hpp>
#include <gputap/os/linux_kernel.hpp>
#include <gputap/sources/mali/catalog.hpp>
#include <gputap/sources/mali/session.hpp>

namespace gputap::inline v2 {

// Members are only ever appended.
struct panfrost_options {
  std::string node{};        // "/dev/dri/renderD129". The default is the first Mali's.
  mali_table table{};        // More names; see <gputap/sources/mali_xml.hpp>.
  unsigned counter_set = 0;  // From Bifrost on there is a set 1, which has no built-in names.
};

// Counters such as "mali/triangles", "mali/bytes-read", "mali/core.2/quads" and, by block and
// index, "mali/l2/29". The defaults are the totals and the derived figures. They count everyone's
// work, and have one owner on the whole machine: `share` one source between all its readers.
// Unshared, it is for one thread at a time.
template <detail::kernel_policy Kernel = linux_kernel>
class panfrost_perfcnt {
 public:
  explicit panfrost_perfcnt(Kernel kernel = {}, panfrost_options options = {})
      : kernel_{std::move(kernel)}, options_{std::move(options)} {}
  explicit panfrost_perfcnt(panfrost_options options) : options_{std::move(options)} {}

  panfrost_perfcnt(panfrost_perfcnt&&) noexcept = default;
  panfrost_perfcnt& operator=(panfrost_perfcnt&&) noexcept = default;
  ~panfrost_perfcnt() = default;

  // Those that have names. It asks the driver what the GPU is, and enables nothing.
  std::vector<counter_info> counters() const {
    const result<device> gpu = detail::mali::open_device(kernel_, options_.node);
    if (!gpu) return {};
    std::vector<error> unusable;
    return catalog_of(*gpu, unusable).counters();
  }

  // One lease at a time. "mali/dumps" is enabled with whatever else is.
  result<lease> enable(const selection& wanted) {
    if (is_enabled()) {
      return detail::lease_is_held("enable Mali counters");
    }
    result<device> gpu = detail::mali::open_device(kernel_, options_.node);
    if (!gpu) return gpu.error();
    std::vector<error> skipped;
    catalog all = catalog_of(*gpu, skipped);
    std::vector<bool> asked = resolve(wanted, *gpu, all, skipped);
    if (std::find(asked.begin(), asked.end(), true) == asked.end()) {
      return detail::nothing_enabled(std::move(skipped));
    }
    asked[catalog::dump_counter] = true;
    detail::picked_counters picked = detail::pick_counters(all.counters(), asked);
    format_ = {.words = gpu->layout.words(), .dump_counter = catalog::dump_counter};
    for (const std::size_t origin : picked.origins)
      format_.words_of.push_back(all.words_of(origin));

    auto held = std::make_unique<session>(kernel_, *std::move(gpu), options_.counter_set);
    if (const result<> started = held->start(); !started) return started.error();
    session_ = std::make_shared<std::unique_ptr<session>>(std::move(held));
    return lease{std::move(picked.counters), [slot = session_] { slot->reset(); },
                 std::move(skipped)};
  }

  // Cleans the GPU's caches, and may block for a second. After a failure the next call starts anew.
  result<> dump(std::span<std::uint32_t> out) {
    if (is_enabled()) return (*session_)->dump(out);
    return detail::make_error(std::errc::invalid_argument, "dump Mali counters",
                              "they are not enabled", "Keep the lease that `enable` returns");
  }

  gputap::dump_format dump_format() const { return format_; }

  // A word fills in 4.3 s at 1 GHz, and some grow by several in a cycle.
  static std::uint64_t longest_period_ns() { return 500'000'000; }

  std::uint64_t now_ns() const { return kernel_.now_ns(); }

 private:
  using catalog = detail::mali::catalog;
  using device = detail::mali::device<Kernel>;
  using session = detail::mali::session<Kernel>;

  bool is_enabled() const noexcept { return session_ != nullptr && *session_ != nullptr; }

  catalog catalog_of(const device& gpu, std::vector<error>& problems) const {
    catalog all{{.device = gpu.name,
                 .counting = counter_class::activated,
                 .owner = counter_owner::device,
                 .disturbs = disturbance::exclusive,
                 .simulated = kernel_.simulated()},
                gpu.layout};
    const bool built_in = has_built_in_names(gpu);
    if (built_in) all.add_main(*gpu.product->words, gpu.bytes_per_beat);

    const mali_table& table = options_.table;
    if (gpu.product != nullptr && table.product.starts_with("Mali-G") &&
        table.product != gpu.product->table && table.product != gpu.product->name) {
      problems.push_back(detail::make_error(
          std::errc::invalid_argument, "use the table of Mali counters",
          detail::concat("it is for ", table.product, ", and the GPU is a ", gpu.product->name),
          detail::concat("Load the table for ", gpu.product->table)));
      return all;
    }
    for (const mali_counter& counter : table.counters) {
      if (counter.counter_set != options_.counter_set) continue;
      const result<> added = all.add_named(counter, /*by_default=*/!built_in);
      if (!added) problems.push_back(added.error());
    }
    return all;
  }

  bool has_built_in_names(const device& gpu) const {
    return gpu.product != nullptr && options_.counter_set == 0;
  }

  error no_built_in_names(const device& gpu, const std::string& what) const {
    return detail::make_error(
        std::errc::no_such_file_or_directory, "enable " + what,
        gpu.product == nullptr
            ? detail::concat("the Mali product ", detail::mali::hex(gpu.product_id),
                             " is unknown, so it has no built-in names")
            : "only counter set 0 has built-in names",
        "Name counters by block and index, as in mali/core/4, or by a table from load_mali_table");
  }

  // Which of `all` are wanted, after adding to it those named by index.
  std::vector<bool> resolve(const selection& wanted, const device& gpu, catalog& all,
                            std::vector<error>& skipped) const {
    if (wanted.empty()) {
      const std::vector<bool>& defaults = all.defaults();
      if (std::find(defaults.begin(), defaults.end(), true) == defaults.end()) {
        skipped.push_back(no_built_in_names(gpu, "the default Mali counters"));
      }
      return defaults;
    }
    std::vector<std::string> names;
    for (const std::string& name : wanted.names()) {
      result<> usable;
      if (!all.has(name) && catalog::is_indexed(name)) usable = all.add_indexed(name);
      const auto matches = [&](const counter_info& c) {
        return detail::name_matches(name, c.name);
      };
      const bool has_match = std::any_of(all.counters().begin() + 1, all.counters().end(), matches);
      if (usable && !has_built_in_names(gpu) && !has_match && name != "mali/dumps") {
        usable = no_built_in_names(gpu, name);
      }
      if (usable) {
        names.push_back(name);
      } else {
        skipped.push_back(detail::about_counter(name, usable.error()));
      }
    }
    return detail::match_selection(all.counters(), selection{std::move(names)}, skipped);
  }

  [[no_unique_address]] Kernel kernel_{};
  panfrost_options options_;
  std::shared_ptr<std::unique_ptr<session>> session_;  // The lease empties it.
  gputap::dump_format format_;
};

panfrost_perfcnt(panfrost_options) -> panfrost_perfcnt<linux_kernel>;

}  // namespace gputap::inline v2
