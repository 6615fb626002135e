// Whether runs may be compared, and what a reader of the result should know about them.
#pragma once

#include <analysis/compare/outcome.hpp>
#include <analysis/losses.hpp>

namespace gputap::inline v2::detail::compare {

inline error refusal(std::string_view cause, std::string_view remedy) {
  return make_error(std::errc::invalid_argument, "compare the captures", cause, remedy);
}

inline std::string listed(const std::set<std::string>& names) {
  return join(std::vector(names.begin(), names.end()), " and ");
}

// Empty if nothing shows that they differ.
inline std::optional<std::string> hardware_difference(const run& a, const run& b) {
  const auto differ = [&](std::string_view verb, std::string_view one, std::string_view other) {
    return concat(a.path, " ", verb, " ", one, ", but ", b.path, " ", verb, " ", other);
  };
  const run_devices& mine = a.devices;
  const run_devices& theirs = b.devices;
  if (a.simulated != b.simulated) {
    return differ("is", a.simulated ? "simulated" : "real", b.simulated ? "simulated" : "real");
  }
  if (!a.gpus.empty() && !b.gpus.empty() && a.gpus != b.gpus) {
    return differ("had the GPU", a.gpus, b.gpus);
  }
  if (!a.processor.empty() && !b.processor.empty() && a.processor != b.processor) {
    return differ("ran on", a.processor, b.processor);
  }
  if (mine.in_software && theirs.in_software && mine.in_software != theirs.in_software) {
    return differ("was drawn", *mine.in_software ? "in software" : "by a GPU",
                  *theirs.in_software ? "in software" : "by a GPU");
  }
  if (!mine.drawn_on.empty() && !theirs.drawn_on.empty()) {
    if (mine.drawn_on == theirs.drawn_on) return std::nullopt;
    return differ("used", listed(mine.drawn_on), listed(theirs.drawn_on));
  }
  // Runs on one machine may have enabled different counters, so one device in common will do.
  const auto is_shared = [&](const std::string& device) { return theirs.counted.contains(device); };
  if (mine.counted.empty() || theirs.counted.empty() ||
      std::ranges::any_of(mine.counted, is_shared)) {
    return std::nullopt;
  }
  return differ("has counters of", listed(mine.counted), listed(theirs.counted));
}

inline constexpr std::string_view no_frames_remedy =
    "Mark each frame with GPUTAP_FRAME(), or use `gputap record`";

// With `force`, what a run drew before it crashed is compared all the same.
inline std::optional<failed_capture> first_failure(const side& runs, bool force) {
  std::optional<failed_capture> first;
  for (const run* one : runs) {
    if (!one->failure || (force && one->frames + one->skipped != 0)) continue;
    // A crash also leaves a stretch from its ring, which says more than the unfinished capture.
    if (one->is_stretch) return failed_capture{one->path, *one->failure};
    if (!first) first = {one->path, *one->failure};
  }
  return first;
}

// Whether each pair of runs began before either run of the next pair.
inline bool took_turns(const side& base, const side& next) {
  if (base.size() != next.size()) return false;
  std::uint64_t latest_ns = 0;
  for (std::size_t i = 0; i < base.size(); ++i) {
    const auto [first_ns, second_ns] = std::minmax(base[i]->origin.second, next[i]->origin.second);
    if (first_ns <= std::exchange(latest_ns, second_ns)) return false;
  }
  return true;
}

// Reasons to give no verdict, which the user may overrule.
inline std::vector<error> objections_to(std::span<const run* const> runs) {
  std::vector<error> out;
  for (const run* one : runs) {
    if (one->damage) {
      out.push_back(refusal(one->path + " is unfinished or damaged", "Record it again"));
    }
    if (one->is_stretch) {
      out.push_back(refusal(
          one->path + " is a flight recorder's stretch, whose frames are not typical of its run",
          "Record a whole run"));
    }
    if (one->lost_frames * 20 > one->frames + one->lost_frames) {
      out.push_back(
          refusal(concat(one->path, " lost the times of ", std::to_string(one->lost_frames), " of ",
                         std::to_string(one->frames + one->lost_frames),
                         " frames, which may be its slowest"),
                  std::string{remedy_for(loss_cause::ring_full)}));
    }
  }
  for (std::size_t i = 0; i < runs.size(); ++i) {
    for (const run* other : runs.subspan(i + 1)) {
      if (std::optional<std::string> difference = hardware_difference(*runs[i], *other)) {
        out.push_back(refusal(*difference, "Record both sides on the same machine"));
        return out;
      }
    }
  }
  return out;
}

// Copies agree exactly, which would pass for a machine with no noise.
inline result<> check_no_copies(const side& runs) {
  std::map<std::pair<std::int32_t, std::uint64_t>, const run*> seen;
  for (const run* one : runs) {
    const auto [first, is_new] = seen.try_emplace(one->origin, one);
    if (is_new || one->simulated || one->origin.second == 0) continue;
    return refusal(concat(first->second->path, " and ", one->path, " are of the same run"),
                   "Keep one capture of each run");
  }
  return {};
}

inline void note_losses(const run& one, std::vector<std::string>& notes) {
  if (!one.saw_all_scopes) {
    notes.push_back(one.path + " lost too many events for its scopes' times to be known.");
  } else if (one.lost_frames != 0 || one.whole_frames != one.frames) {
    notes.push_back(concat(
        one.path, " lost events. Frames left out: ", std::to_string(one.lost_frames),
        " from the frame times, ", std::to_string(one.lost_frames + one.frames - one.whole_frames),
        " from the scopes."));
  }
  if (count_lost(one.losses, lost_item::name) != 0) {
    notes.push_back(one.path + " had too many names, so some of its scopes share a stand-in.");
  }
}

inline void note_machine(const side& base, const side& next, std::vector<std::string>& notes) {
  const auto mean_of_side = [](const side& runs) {
    interference all;
    for (const run* one : runs) {
      all.frames_set_aside += one->machine.frames_set_aside;
      all.share += one->machine.share / static_cast<double>(runs.size());
    }
    return all;
  };
  const auto percent = [](double share) { return std::to_string(std::lround(100 * share)) + "%"; };
  const interference before = mean_of_side(base);
  const interference after = mean_of_side(next);
  if (before.frames_set_aside + after.frames_set_aside != 0) {
    notes.push_back(concat(
        "Frames that the machine held up are set aside: ", std::to_string(before.frames_set_aside),
        " of the base's and ", std::to_string(after.frames_set_aside), " of the new ones."));
  }
  if (before.is_busy() || after.is_busy()) {
    notes.push_back(concat("The machine was busy: it took ", percent(before.share),
                           " of the base's time and ", percent(after.share),
                           " of the new runs', so the intervals are wider."));
  }
  if (base.size() > next.size()) {
    notes.emplace_back(
        "There are fewer new runs than runs of the base. `gputap record` writes no "
        "capture of a run that never used GL or Vulkan.");
  }
}

inline void note_origins(std::span<const run* const> runs, std::vector<std::string>& notes) {
  std::set<std::string> programs;
  bool simulated = true;
  bool hardware_is_known = true;
  for (const run* one : runs) {
    programs.insert(one->process);
    simulated &= one->simulated;
    hardware_is_known &=
        !one->processor.empty() && (!one->gpus.empty() || one->devices.in_software.value_or(false));
  }
  if (programs.size() > 1) notes.push_back("The programs differ: " + listed(programs) + ".");
  if (simulated) {
    notes.emplace_back("All figures are simulated.");
  } else if (!hardware_is_known) {
    notes.emplace_back("Not every capture names its CPU and GPU, so they may differ unseen.");
  }
}

}  // namespace gputap::inline v2::detail::compare
