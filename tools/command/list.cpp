// gputap list: what this machine can tell, and how to get the rest.
#include "counter_sources.hpp"
#include "kernel_choice.hpp"
#include "layout.hpp"
#include "list/json.hpp"
#include "output.hpp"
#include "subcommands.hpp"
#include "units.hpp"

#include <fmt/core.h>

namespace gputap::command {
namespace {

constexpr std::size_t longest_family = 12;
constexpr std::size_t most_other_events = 8;
constexpr table::align flush_left = table::align::left;

// "i915/" for "i915/rcs0-busy/"; empty for a name with no slash.
std::string family_of(const counter_info& counter) {
  return counter.name.substr(0, counter.name.find('/') + 1);
}

std::vector<std::string> cells_of(const counter_info& counter, std::string name) {
  const bool is_share = counter.maximum == 1 || counter.scale < 1;
  const char* plain = counter.kind == counter_kind::total ? "count" : is_share ? "share" : "number";
  return {std::move(name), counter.unit.empty() ? plain : counter.unit,
          std::string{to_string(counter.owner)}, std::string{to_string(counter.counting)},
          std::string{to_string(counter.disturbs)}};
}

class text_listing {
 public:
  text_listing(std::ostream& out, const machine_listing& listing, bool all)
      : out_{out}, listing_{listing}, all_{all} {}

  void print() {
    if (listing_.simulated) out_ << simulated_notice;
    print_devices();
    for (const listed_source& source : listing_.sources) print_source(source);
    if (folded_) out_ << "\n--all shows every counter.\n";
    print_unavailable();
  }

 private:
  void print_devices() const {
    if (listing_.devices.empty()) {
      out_ << "No GPU found. `--mock desktop` simulates one, for list, stat and top.\n";
      return;
    }
    table rows{"Devices", {{"driver", flush_left}, {"node", flush_left}}, true};
    for (const detail::drm_device& device : listing_.devices) {
      rows.add_row({device.name, device.driver.empty() ? unknown_text : device.driver,
                    device.render_node.empty() ? unknown_text : device.render_node});
    }
    rows.print(out_);
  }

  // perf also has the CPU's events, and those of any other hardware.
  bool is_of_gpu(const listed_source& source, const counter_info& counter) const {
    return source.name != "perf_pmu" || counter.name.find("gpu") != std::string::npos ||
           std::ranges::count(listing_.devices, counter.device, &detail::drm_device::name) != 0;
  }

  void print_source(const listed_source& source) {
    if (source.counters.empty()) return;
    std::vector<std::string> devices;
    std::vector<std::string> other_events;
    for (const counter_info& counter : source.counters) {
      if (!all_ && !is_of_gpu(source, counter)) {
        other_events.push_back(counter.name);
      } else if (std::ranges::count(devices, counter.device) == 0) {
        devices.push_back(counter.device);
      }
    }
    table rows{source.name,
               {{"unit", flush_left},
                {"owner", flush_left},
                {"class", flush_left},
                {"disturbs", flush_left}},
               true};
    for (const std::string& device : devices) {
      std::vector<counter_info> own = source.counters;
      std::erase_if(own, [&](const counter_info& counter) {
        return counter.device != device || !(all_ || is_of_gpu(source, counter));
      });
      rows.add_heading(device.empty() ? "(no device)" : device);
      add_rows(rows, own);
    }
    out_ << '\n';
    if (devices.empty()) {
      out_ << source.name << '\n';
    } else {
      rows.print(out_);
    }
    print_other_events(std::move(other_events));
    print_problems(source, 2);
  }

  // In a long family, the counters that differ only in name share a row.
  void add_rows(table& rows, const std::vector<counter_info>& counters) {
    for (const counter_info& counter : counters) {
      const std::string family = family_of(counter);
      const auto alike = [&](const counter_info& other) {
        return cells_of(other, family_of(other)) == cells_of(counter, family);
      };
      const auto size = static_cast<std::size_t>(std::ranges::count(counters, family, family_of));
      const auto twins = std::ranges::count_if(counters, alike);
      if (all_ || family.empty() || size <= longest_family || twins <= 2) {
        rows.add_row(cells_of(counter, counter.name));
      } else if (&*std::ranges::find_if(counters, alike) == &counter) {
        rows.add_row(cells_of(counter, fmt::format("{} and {} more", counter.name, twins - 1)));
        folded_ = true;
      }
    }
  }

  void print_other_events(std::vector<std::string> names) {
    if (names.empty()) return;
    folded_ = true;
    const std::size_t more = names.size() - std::min(names.size(), most_other_events);
    names.resize(names.size() - more);
    print_paragraph(out_,
                    fmt::format("Not of a GPU: {}{}.", detail::join(names, ", "),
                                more == 0 ? "" : fmt::format(" and {} more", format_count(more))),
                    2, 2);
  }

  void print_problems(const listed_source& source, std::size_t indent) const {
    for (const error& problem : source.problems) {
      print_paragraph(out_, detail::failure_sentence(problem.operation, problem.cause), indent, 2);
      // Never wrapped, so that a command in it can be pasted.
      out_ << std::string(indent + 2, ' ') << detail::printable(problem.remedy) << ".\n";
    }
  }

  void print_unavailable() const {
    const char* heading = "\nUnavailable\n";
    for (const listed_source& source : listing_.sources) {
      if (!source.counters.empty()) continue;
      out_ << std::exchange(heading, "") << "  " << source.name << '\n';
      print_problems(source, 4);
    }
  }

  std::ostream& out_;
  const machine_listing& listing_;
  bool all_;
  bool folded_ = false;
};

class list final : public subcommand {
 public:
  description describe() override {
    description described{
        "list",
        "List this machine's GPUs and counters, and say why any are unavailable",
        {{"--json", &json_, "Print JSON instead of text, with every counter"},
         {"--all", &all_, "Give each counter its own row, even in a large family of counters"}},
        {{"Find the counter names that `record -e` and `stat -e` take", "gputap list --all"}}};
    machine_.add_arguments(described.arguments);
    return described;
  }

  result<int> run() override {
    output out = output::standard();
    const result<chosen_kernel> chosen = machine_.open(/*real_time=*/false);
    if (!chosen) return chosen.error();
    const machine_listing listing = list_machine(chosen->kernel);
    if (json_) {
      print_json(out.stream(), listing);
    } else {
      text_listing{out.stream(), listing, all_}.print();
    }
    if (const result<> written = out.commit(); !written) return written.error();
    return exit_success;
  }

 private:
  kernel_choice machine_;
  bool json_ = false;
  bool all_ = false;
};

}  // namespace

std::unique_ptr<subcommand> make_list() { return std::make_unique<list>(); }

}  // namespace gputap::command
