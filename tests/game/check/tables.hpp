// Gathers the trials, and prints them as Markdown for the support page.
#pragma once

#include <iomanip>
#include <map>
#include <set>

#include "nvidia_smi.hpp"

namespace game::check {

class tables {
 public:
  void add(const std::string& shape_name, const trial& ran) {
    const auto text = [&](const char* key) { return ran.run.at(key).get<std::string>(); };
    devices_.insert(row({text("api"), text("device"), text("driver"), text("surface")}));
    tally of_shape;
    for (const judged_hitch& one : ran.hitches) {
      of_shape.add(one.outcome);
      by_cause_[cause_of(one.truth)].add(one.outcome);
      all_.add(one.outcome);
    }
    const json& typical = ran.report.at("verdicts").at("typical");
    shape_rows_ += row({text("api"), shape_name, counts(of_shape), text("steady"),
                        typical.is_null() ? "unknown" : typical.at("cause").get<std::string>(),
                        both(ran.median_gpu_times()), both(ran.heavy)});
  }

  void add(const std::vector<compared_counter>& counters) {
    for (const compared_counter& one : counters) {
      counter_rows_ +=
          row({one.name, one.device, one.unit, figure(one.reported, 1), figure(one.vendor, 1)});
    }
  }

  // Notes the same reason once, with all that it kept from running.
  void add_not_run(const std::string& what, const std::string& reason) {
    std::string& list = not_run_[reason];
    list.append(list.empty() ? "" : ", ").append(what);
  }

  const tally& all() const { return all_; }

  void print(std::ostream& out, std::uint32_t seed) const {
    constexpr const char* heads = "Planted | Left out | Right | Inconclusive | Wrong";
    out << "| API | Device | Driver | Presents to |\n|---|---|---|---|\n";
    for (const std::string& device : devices_) out << device;
    out << '\n' << row({"Cause", heads}) << "|---|--:|--:|--:|--:|--:|\n";
    for (const auto& [cause, count] : by_cause_) {
      out << row({name_of(cause, cause_names), counts(count)});
    }
    out << row({"All", counts(all_)}) << '\n'
        << row({"API", "Shape", heads, "Steady state", "Typical verdict",
                "Median GPU ms: game, gputap", "A heavy frame's: game, gputap"})
        << "|---|---|--:|--:|--:|--:|--:|---|---|--:|--:|\n"
        << shape_rows_ << '\n';
    if (counter_rows_.empty()) {
      out << "Counters: not compared. That needs `nvidia-smi`, and a GPU that gputap reads "
             "too.\n\n";
    } else {
      out << "| Mean of | Device | Unit | gputap | nvidia-smi |\n|---|---|---|--:|--:|\n"
          << counter_rows_ << '\n';
    }
    for (const auto& [reason, list] : not_run_)
      out << "Not run: " << list << ": " << reason << "\n\n";
    if (all_.judged() == 0) return;
    const double percent = 100.0 / all_.judged();
    out << "Seed " << seed << ": of " << all_.judged() << " hitches, "
        << figure(all_[score::right], percent) << "% are right and "
        << figure(all_[score::wrong], percent) << "% wrong. That "
        << (all_.passes() ? "meets" : "misses") << " the target of " << least_right_percent
        << "% and " << most_wrong_percent << "%.\n";
  }

 private:
  static std::string row(const std::vector<std::string>& cells) {
    std::string line = "|";
    for (const std::string& cell : cells) line.append(" ").append(cell).append(" |");
    return line + "\n";
  }

  static std::string counts(const tally& count) {
    std::string cells = std::to_string(count.planted());
    for (const score one : {score::left_out, score::right, score::inconclusive, score::wrong}) {
      cells.append(" | ").append(std::to_string(count[one]));
    }
    return cells;
  }

  static std::string figure(std::optional<double> value, double scale) {
    if (!value) return "unknown";
    std::ostringstream text;
    text << std::fixed << std::setprecision(1) << *value * scale;
    return text.str();
  }

  static std::string both(const gpu_times& times) {
    return figure(times.own_ns, 1e-6) + (times.is_upper_bound ? ", <=" : ", ") +
           figure(times.reported_ns, 1e-6);
  }

  std::set<std::string> devices_;
  std::map<hitch_cause, tally> by_cause_;
  std::map<std::string, std::string> not_run_;
  std::string shape_rows_, counter_rows_;
  tally all_;
};

}  // namespace game::check
