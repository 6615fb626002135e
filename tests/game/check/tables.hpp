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
    add_device_and_heavier_passes(ran);
    tally of_shape;
    for (const judged_hitch& one : ran.hitches) {
      of_shape.add(one.outcome);
      by_cause_[cause_of(one.truth)].add(one.outcome);
      all_.add(one.outcome);
      if (!has_culprit(cause_of(one.truth))) continue;
      culprits_by_cause_[cause_of(one.truth)].add(one);
      culprits_.add(one);
    }
    const json& typical = ran.report.at("verdicts").at("typical");
    shape_rows_ += row({text("api"), shape_name, counts(of_shape), text("steady"),
                        typical.is_null() ? "unknown" : typical.at("cause").get<std::string>(),
                        both(ran.median_gpu_times()), both(ran.heavy)});
  }

  // Of a run whose game has logged its passes.
  void add(const trial& ran, const std::vector<compared_pass>& passes) {
    add_device_and_heavier_passes(ran);
    for (const compared_pass& one : passes) {
      do_passes_agree_ &= one.agrees();
      pass_rows_ +=
          row({ran.run.at("api"), ran.run.at("device"), one.name, share(one.found, one.drawn),
               both({one.own_ns, one.reported_ns}, 2), figure(one.median_error, 100),
               share(one.close, one.found), statistics(one), one.agrees() ? "yes" : "no"});
    }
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

  bool has_judged() const { return all_.judged() + heavier_.judged() != 0 || !pass_rows_.empty(); }

  // Those of which anything was judged.
  bool meets_targets() const {
    const auto is_met = [](const tally& count) { return count.judged() == 0 || count.passes(); };
    return is_met(all_) && is_met(culprits_.scores) && do_passes_agree_ &&
           (heavier_.judged() == 0 || heavier_.is_mostly_right());
  }

  void print(std::ostream& out, std::uint32_t seed) const {
    constexpr const char* heads = "Planted | Left out | Right | Inconclusive | Wrong";
    out << "| API | Device | Driver | Presents to |\n|---|---|---|---|\n";
    for (const std::string& device : devices_) out << device;
    out << '\n' << row({"Cause", heads}) << "|---|--:|--:|--:|--:|--:|\n";
    for (const auto& [cause, count] : by_cause_) {
      out << row({name_of(cause, cause_names), counts(count)});
    }
    out << row({"All", counts(all_)}) << '\n';
    out << row({"Culprit of | Planted | Left out | Right | Unnamed | Wrong | With activity | With "
                "path"})
        << "|---|--:|--:|--:|--:|--:|--:|--:|\n";
    for (const auto& [cause, count] : culprits_by_cause_) {
      out << row({name_of(cause, cause_names), counts(count)});
    }
    out << row({"All", counts(culprits_)}) << '\n'
        << row({"API", "Shape", heads, "Steady state", "Typical verdict",
                "Median GPU ms: game, gputap", "A heavy frame's: game, gputap"})
        << "|---|---|--:|--:|--:|--:|--:|---|---|--:|--:|\n"
        << shape_rows_ << '\n';
    if (!pass_rows_.empty()) {
      out << row({"API | Device | Pass | Frames found | Median ms: game, gputap | Median error, %",
                  "Within 5% | Exact statistics | Agrees"})
          << "|---|---|---|--:|--:|--:|--:|--:|---|\n"
          << pass_rows_ << '\n';
    }
    if (counter_rows_.empty()) {
      out << "Counters: not compared. That needs `nvidia-smi`, and a GPU that gputap reads "
             "too.\n\n";
    } else {
      out << "| Mean of | Device | Unit | gputap | nvidia-smi |\n|---|---|---|--:|--:|\n"
          << counter_rows_ << '\n';
    }
    for (const auto& [reason, list] : not_run_)
      out << "Not run: " << list << ": " << reason << "\n\n";
    print_score(out, seed, "causes", all_);
    print_score(out, seed, "culprits", culprits_.scores);
    print_pass_scores(out, seed);
  }

 private:
  void add_device_and_heavier_passes(const trial& ran) {
    const json& run = ran.run;
    devices_.insert(row({run.at("api"), run.at("device"), run.at("driver"), run.at("surface")}));
    for (const judged_hitch& one : ran.hitches) heavier_.add(one.pass);
  }

  void print_pass_scores(std::ostream& out, std::uint32_t seed) const {
    if (heavier_.judged() != 0) {
      out << "Seed " << seed
          << ", heavier passes: " << share(heavier_[score::right], heavier_.judged())
          << " are named, and for " << heavier_[score::wrong] << " another is. That "
          << (heavier_.is_mostly_right() ? "meets" : "misses") << " the target of "
          << least_right_percent << "%.\n";
    }
    if (pass_rows_.empty()) return;
    out << "Passes: " << (do_passes_agree_ ? "each" : "not each") << " agrees with the game. That "
        << (do_passes_agree_ ? "meets" : "misses") << " the target.\n";
  }

  struct culprit_tally {
    tally scores;
    int activities = 0, paths = 0;
    int due_activities = 0, due_paths = 0;  // How many of those that were judged have one.

    void add(const judged_hitch& one) {
      scores.add(one.culprit.outcome);
      if (one.culprit.outcome == score::left_out) return;
      activities += one.culprit.has_activity ? 1 : 0;
      paths += one.culprit.has_path ? 1 : 0;
      due_activities += activities_of(cause_of(one.truth)).empty() ? 0 : 1;
      due_paths += one.truth.at("path").is_null() ? 0 : 1;
    }
  };

  static void print_score(std::ostream& out, std::uint32_t seed, const char* what,
                          const tally& count) {
    if (count.judged() == 0) return;
    const double percent = 100.0 / count.judged();
    out << "Seed " << seed << ", " << what << ": of " << count.judged() << " hitches, "
        << figure(count[score::right], percent) << "% are right and "
        << figure(count[score::wrong], percent) << "% wrong. That "
        << (count.passes() ? "meets" : "misses") << " the target of " << least_right_percent
        << "% and " << most_wrong_percent << "%";
    if (count.judged() < least_judged) out << ", on too few hitches: it asks for " << least_judged;
    out << ".\n";
  }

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

  static std::string share(int given, int due) {
    return due == 0 ? "" : std::to_string(given) + " of " + std::to_string(due);
  }

  static std::string statistics(const compared_pass& pass) {
    if (!pass.has_statistics) return "not offered";
    return share(pass.counted_right, pass.found) +
           (pass.lacks_invocations ? ", invocations unknown" : "");
  }

  static std::string counts(const culprit_tally& count) {
    return counts(count.scores) + " | " + share(count.activities, count.due_activities) + " | " +
           share(count.paths, count.due_paths);
  }

  static std::string figure(std::optional<double> value, double scale, int decimals = 1) {
    if (!value) return "unknown";
    std::ostringstream text;
    text << std::fixed << std::setprecision(decimals) << *value * scale;
    return text.str();
  }

  static std::string both(const gpu_times& times, int decimals = 1) {
    return figure(times.own_ns, 1e-6, decimals) + (times.is_upper_bound ? ", <=" : ", ") +
           figure(times.reported_ns, 1e-6, decimals);
  }

  std::set<std::string> devices_;
  std::map<hitch_cause, tally> by_cause_;
  std::map<std::string, std::string> not_run_;
  std::string shape_rows_, pass_rows_, counter_rows_;
  tally all_, heavier_;
  bool do_passes_agree_ = true;
  std::map<hitch_cause, culprit_tally> culprits_by_cause_;
  culprit_tally culprits_;
};

}  // namespace game::check
