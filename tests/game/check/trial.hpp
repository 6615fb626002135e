// One run of the game under `gputap record`, and what the game and gputap each say of it.
#pragma once

#include <filesystem>
#include <fstream>
#include <optional>

#include "passes.hpp"
#include "process.hpp"

namespace game::check {

struct shape {
  std::string name;
  std::vector<std::string> flags;
};

inline const std::vector<shape> shapes{
    {"fence-1", {"--in-flight", "1"}},
    {"fence-2", {"--in-flight", "2"}},
    {"fence-3", {"--in-flight", "3"}},
    {"poll", {"--wait", "poll"}},
    {"finish", {"--wait", "finish"}},
    {"swap", {"--wait", "swap"}},
    {"render-thread", {"--threads", "render"}},
    {"present-thread", {"--threads", "present"}},
    {"workers", {"--workers", "2"}},
};

// Its runs compare passes. Their only hitches are heavier passes, so they count for nothing else.
inline const shape passes_shape{"passes",
                                {"--stamp-passes", "--desktop-gl", "--cause", "heavy_pass"}};

inline std::vector<std::string> operator+(std::vector<std::string> words,
                                          const std::vector<std::string>& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

struct judged_hitch {
  json truth, verdict;
  score outcome = score::left_out;
  culprit_score culprit{};
  score pass = score::left_out;  // Whether a heavier pass is named.
};

// The GPU time of the same frames, by the game's timestamps and by gputap's.
struct gpu_times {
  std::optional<double> own_ns, reported_ns;
  bool is_upper_bound = false;  // What was reported.
};

class trial {
 public:
  // Runs it, and leaves STEM.gputap and STEM.jsonl. Failures are thrown.
  trial(std::string gputap, const std::vector<std::string>& game, const std::string& stem)
      : gputap_{std::move(gputap)}, capture_{stem + ".gputap"} {
    std::filesystem::remove(capture_);
    output_of(std::vector<std::string>{gputap_, "record", "-o", capture_, "--"} + game +
              std::vector<std::string>{"--truth", stem + ".jsonl"});
    std::ifstream log{stem + ".jsonl"};
    for (std::string line; std::getline(log, line);) {
      json record = json::parse(line);
      if (record.at("type") == "run") run = record;
      if (record.at("type") == "frame") frames.push_back(record);
      if (record.at("type") == "pass") passes.push_back(record);
      if (record.at("type") == "hitch") hitches.push_back({record, {}, score::left_out});
    }
    report = json::parse(output_of({gputap_, "report", capture_, "--json"}));
    if (const json& count = report.at("frames").at("count"); count != frames.size()) {
      throw std::runtime_error{"the game presented " + std::to_string(frames.size()) +
                               " frames, and gputap found " + count.dump()};
    }
    for (judged_hitch& one : hitches) judge_hitch(one);
  }

  gpu_times median_gpu_times() const {
    std::vector<double> known;
    for (const json& frame : frames) {
      if (const std::optional<double> time_ns = gpu_time_of(frame)) known.push_back(*time_ns);
    }
    gpu_times times;
    times.own_ns = median_of(known);
    const json::json_pointer median{"/gpu_frames/p50_ns"};
    if (report.contains(median) && report.at(median).is_number()) {
      times.reported_ns = report.at(median).get<double>();
      times.is_upper_bound = report.at("gpu_frames").at("upper_bounds") != 0;
    }
    return times;
  }

  json run, report;
  std::vector<json> frames, passes;
  std::vector<judged_hitch> hitches;
  gpu_times heavy;  // Of the last frame with a heavier pass.

 private:
  // The game's frame ends with its present, and gputap's frame of that number begins there.
  json reported_frame(std::size_t frame) const {
    return json::parse(output_of({gputap_, "report", capture_, "--json", "--frame",
                                  std::to_string(frame - 1)}))
        .at("frame");
  }

  void judge_hitch(judged_hitch& one) {
    const hitch_cause cause = cause_of(one.truth);
    if (cause == hitch_cause::heavy_pass) {
      const std::size_t planted = one.truth.at("frame");
      heavy = {gpu_time_of(frames.at(planted - 1)), std::nullopt, false};
      const json reported = reported_frame(planted);
      for (const json& figure : reported.at("gpu")) {
        const bool is_bound = figure.at("what") == "GPU time, at most";
        if (!is_bound && figure.at("what") != "GPU time") continue;
        heavy.reported_ns = figure.at("ns").get<double>();
        heavy.is_upper_bound = is_bound;
      }
    }
    if (!can_be_judged(one.truth)) return;
    const std::size_t slow = one.truth.at("slow_frame");
    one.verdict = reported_frame(slow).at("verdict");
    one.outcome = judge(one.truth, frames.at(slow - 1).at("time_ns"), one.verdict);
    if (cause == hitch_cause::heavy_pass) one.pass = judge_heavier_pass(one.truth, one.verdict);
    const char* home = std::getenv("HOME");
    if (has_culprit(cause))
      one.culprit = judge_culprit(one.truth, one.verdict, home != nullptr ? home : "");
  }

  std::string gputap_, capture_;
};

}  // namespace game::check
