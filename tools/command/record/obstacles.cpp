#include "obstacles.hpp"

#include "environment.hpp"
#include "limits.hpp"

#include <gputap/os/process.hpp>

namespace gputap::command {
namespace {

struct reason {
  std::string cause;
  std::string remedy;
};

bool is_hidden_from(const process_facts& process, const std::filesystem::path& path) {
  const std::filesystem::path seen = process.root / path.relative_path();
  return ::access(seen.c_str(), F_OK) != 0 && errno == ENOENT &&
         ::access(process.root.c_str(), F_OK) == 0;
}

bool has_in_variable(const process_facts& process, const char* name, std::string_view part) {
  return process.variable(name).value_or("").find(part) != std::string_view::npos;
}

reason without_own_files(const process_facts& process, const std::string& file) {
  if (!process.is_in_container)
    return {"it could not load " + file, "Install all of gputap's lib/gputap"};
  return {"its container does not have " + file,
          detail::concat("Share ", (own_prefix() / "lib/gputap").native(), " with the container")};
}

std::optional<reason> why_program_loads_nothing(const process_facts& process) {
  if (process.is_other_users)
    return reason{"it runs as another user, as under sudo", "Run `gputap record` as that user"};
  if (process.is_privileged) {
    return reason{
        "it is set-user-ID, set-group-ID or has capabilities, and such a program loads no library "
        "that its environment names",
        "Record a copy of it, made with `cp`, which has none of those"};
  }
  if (process.is_static) {
    return reason{"it is statically linked, so no library can be loaded into it",
                  "Link it dynamically, or give it a profiler of its own"};
  }
  if (process.has_musl)
    return reason{"its C library is musl, and gputap's libraries need glibc",
                  "Build it with glibc"};
  if (process.is_32_bit && !has_32bit_libraries()) {
    return reason{"it is a 32-bit program, and this gputap has no 32-bit libraries",
                  "On x86-64, install g++-multilib and build gputap again"};
  }
  return std::nullopt;
}

std::optional<reason> why_no_preload(const process_facts& process) {
  if (std::optional<reason> lasting = why_program_loads_nothing(process)) return lasting;
  if (!process.has_glibc) return std::nullopt;  // It is still being loaded.
  if (!process.variable("GPUTAP_OUTPUT")) {
    return reason{"it was started with a cleared environment",
                  "Put `gputap record --` after whatever clears it, such as `env -i` or `sudo`"};
  }
  if (process.has_vulkan) return std::nullopt;  // The layer needs no preload.
  if (has_in_variable(process, "LD_PRELOAD", "libgputap_preload.so"))
    return without_own_files(process, "libgputap_preload.so");
  return reason{"its launcher replaced LD_PRELOAD, by which gputap records GL",
                "Make the launcher add to that variable, as in LD_PRELOAD=$LD_PRELOAD:own.so"};
}

std::optional<reason> why_no_layer(const process_facts& process) {
  if (process.variable("GPUTAP_NO_VULKAN_LAYER"))
    return reason{"GPUTAP_NO_VULKAN_LAYER turns gputap's Vulkan layer off", "Unset it"};
  if (has_in_variable(process, "VK_LOADER_LAYERS_DISABLE", "~implicit~") ||
      has_in_variable(process, "VK_LOADER_LAYERS_DISABLE", "~all~"))
    return reason{"VK_LOADER_LAYERS_DISABLE turns gputap's Vulkan layer off", "Unset it"};
  if (has_in_variable(process, "XDG_DATA_DIRS", "share/gputap") || process.is_in_container)
    return std::nullopt;
  return reason{"its launcher replaced XDG_DATA_DIRS, by which Vulkan finds gputap's layer",
                "Make the launcher add to that variable"};
}

std::optional<reason> reason_for(const process_facts& process,
                                 const std::filesystem::path& folder) {
  if (process.preload.empty()) {
    if (std::optional<reason> found = why_no_preload(process)) return found;
  }
  if (!process.has_graphics()) return std::nullopt;
  if (!process.variable("GPUTAP_OUTPUT")) {
    // A program that sets its title for `ps` writes over all of its variables.
    if (!process.variable("LD_PRELOAD")) return std::nullopt;
    return reason{"its launcher removed GPUTAP_OUTPUT from its environment",
                  "Make the launcher pass on every variable that begins with GPUTAP_"};
  }
  if (process.is_in_container && is_hidden_from(process, folder)) {
    return reason{"its container does not have the folder " + folder.parent_path().native(),
                  "Give -o a folder that the container shares, or share that one"};
  }
  const std::string watcher = "libgputap_gl_watcher.so";
  if (process.has_gl && !process.preload.empty() &&
      is_hidden_from(process, process.preload.parent_path() / watcher))
    return without_own_files(process, watcher);
  return process.has_vulkan && !process.has_layer ? why_no_layer(process) : std::nullopt;
}

}  // namespace

std::optional<error> obstacle_for(const process_facts& process,
                                  const std::filesystem::path& folder) {
  std::optional<reason> found = reason_for(process, folder);
  if (!found) return std::nullopt;
  return error{{}, "record " + process.name, std::move(found->cause), std::move(found->remedy)};
}

obstacle_watch::obstacle_watch(const process_family& family, const std::string& program,
                               std::string game, std::filesystem::path folder)
    : family_{family}, program_{program}, game_{std::move(game)}, folder_{std::move(folder)} {
  process_facts command = facts_of_process(family.command_pid()).value_or(process_facts{});
  command.name = std::filesystem::path{program}.filename();
  add_facts_of_program(program, command);
  judge(family.command_pid(), command);
}

void obstacle_watch::look(bool is_recording) {
  using namespace std::chrono_literals;
  const clock::time_point now = clock::now();
  last_call_ = now;
  is_recording_ = is_recording;
  if (is_recording) quiet_since_ = now;
  if (now < next_look_) return;
  next_look_ = now + std::clamp<clock::duration>((now - started_) / 4, 10ms, 1s);
  if (is_recording) {
    // What records may be a compositor, with a game that cannot.
    if (now < next_look_beside_recording_) return;
    next_look_beside_recording_ = started_ + (now - started_) * 4;
  }
  look_now();
}

void obstacle_watch::look_now() {
  const bool had_named_process = std::exchange(has_named_process_, false);
  std::set<int> living;
  std::set<int> parents;
  for (const int pid : family_.members()) {
    const auto status = detail::read_process_status(linux_kernel{}, "/proc/" + std::to_string(pid));
    if (!status || status->state == 'Z') continue;
    living.insert(pid);
    parents.insert(status->parent.value_or(0));
    // Reading a process's map holds up its threads, so one that is recorded is left alone.
    const bool has_profiler = has_profiler_thread(pid);
    const bool is_recorded = has_profiler && is_recording_;
    if (const auto process = is_recorded ? std::nullopt : facts_of_process(pid)) {
      has_named_process_ |= !game_.empty() && process->name == game_;
      if (process->has_graphics() && graphics_programs_.insert(process->name).second)
        quiet_since_ = last_call_;
      judge(pid, *process);
    }
    if (has_profiler) suspects_.erase(pid);
  }
  if (has_named_process_ && !had_named_process) quiet_since_ = last_call_;
  if (living.empty()) return;
  for (auto& [pid, one] : suspects_) {
    one.is_present = living.contains(pid);
    one.is_leaf = !parents.contains(pid);
    one.is_whole_command = pid == family_.command_pid() && living.size() == 1;
    if (!one.is_likely_game()) one.since = last_call_;
  }
  std::erase_if(suspects_, [](const auto& each) {
    return !each.second.is_present && !each.second.has_graphics;
  });
}

void obstacle_watch::judge(int pid, const process_facts& process) {
  const std::optional<error> obstacle = obstacle_for(process, folder_);
  if (!obstacle) {
    // One that is exiting has no libraries left, and so shows nothing.
    if (process.has_glibc) suspects_.erase(pid);
    if (process.has_graphics()) graphics_user_ = process.name;
    return;
  }
  suspect& known = suspects_[pid];
  if (known.obstacle != *obstacle)
    known = {*obstacle, process.name, process.is_in_container, false, clock::now()};
  known.has_graphics |= process.has_graphics();
}

bool obstacle_watch::has_stood_for(const suspect& one, clock::duration time) const {
  return one.is_likely_game() && std::min(last_call_ - one.since, quiet_time()) >= time;
}

std::optional<error> obstacle_watch::standing_for(clock::duration time) const {
  const suspect* likeliest = nullptr;
  for (const auto& [pid, one] : suspects_) {
    if (!has_stood_for(one, time)) continue;
    if (likeliest == nullptr || one.has_graphics) likeliest = &one;
  }
  return likeliest == nullptr ? std::nullopt : std::optional{likeliest->obstacle};
}

bool obstacle_watch::has_outlasted(clock::duration duration) const {
  if (awaits_named_process()) return false;
  return quiet_time() > duration + time_to_load ||
         std::ranges::any_of(suspects_, [&](const auto& each) {
           return (game_.empty() || each.second.name == game_) &&
                  has_stood_for(each.second, std::max<clock::duration>(duration, time_to_start));
         });
}

std::vector<error> obstacle_watch::explain(const std::vector<process_log>& logs) const {
  std::vector<error> found;
  const auto add_those = [&](auto is_wanted) {
    for (const auto& [pid, one] : suspects_) {
      bool has_recorded = false;
      for (const process_log& log : logs)  // In a container it may have had another id.
        has_recorded |= log.info.process == one.name &&
                        (log.info.pid == pid || one.is_in_container) && log.failures.empty();
      if (is_wanted(one) && !has_recorded && std::ranges::count(found, one.obstacle) == 0)
        found.push_back(one.obstacle);
    }
  };
  add_those([](const suspect& one) { return one.has_graphics; });
  if (found.empty() && logs.empty())
    add_those([](const suspect& one) { return one.may_be_game(); });
  return found;
}

error obstacle_watch::explain_silence() const {
  if (!graphics_user_.empty()) {
    return {{},
            "record " + graphics_user_,
            "it loaded GL or Vulkan but was not seen to create a context or a device, so nothing "
            "was written",
            "Check its own output for an error, and that it can reach its display"};
  }
  error why{{},
            "record " + program_,
            "none of its processes was seen to use GL or Vulkan, so nothing was written"};
  const int status = family_.exit_status().value_or(0);
  if (const std::optional<int> signal = family_.killed_by()) {
    why.remedy = asks_to_end(*signal) ? "If it was still loading, record it for longer"
                                      : "Check its own output for an error";
  } else if (status != 0) {
    why.remedy = detail::concat("It exited with status ", std::to_string(status),
                                ", so check its own output for an error");
  } else {
    why.remedy =
        "If it hands its work to a program that is already running, such as Steam, start the "
        "recording from there";
  }
  return why;
}

}  // namespace gputap::command
