// gputap snapshot: the files that --replay reads, for a bug report.
#include "kernel_choice.hpp"
#include "layout.hpp"
#include "option_values.hpp"
#include "output.hpp"
#include "output_kinds.hpp"
#include "snapshot/contents.hpp"
#include "subcommands.hpp"
#include "units.hpp"

#include <fmt/core.h>

#include <filesystem>

namespace gputap::command {
namespace {

namespace fs = std::filesystem;

error folder_error(std::error_code why, const fs::path& path) {
  return detail::errno_error(why.value(), "make " + path.string(),
                             "Choose a new folder, in a place that this user may write");
}

result<> make_folder(const fs::path& path) {
  std::error_code why;
  fs::create_directories(path, why);
  return why ? folder_error(why, path) : result<>{};
}

result<> make_empty_folder(const fs::path& path) {
  if (result<> made = make_folder(path); !made) return made;
  std::error_code why;
  if (fs::is_empty(path, why)) return {};
  if (why) return folder_error(why, path);
  return detail::make_error(std::errc::directory_not_empty, "save a snapshot in " + path.string(),
                            "the folder is not empty", "Give a new folder, or an empty one");
}

result<> write_link(const fs::path& root, const fs::path& link, const fs::path& target) {
  if (result<> made = make_folder(root / target); !made) return made;
  if (result<> made = make_folder(root / link.parent_path()); !made) return made;
  std::error_code why;
  fs::create_directory_symlink(target.lexically_relative(link.parent_path()), root / link, why);
  return why ? folder_error(why, root / link) : result<>{};
}

result<> write_file(const fs::path& path, const std::string& text) {
  if (result<> made = make_folder(path.parent_path()); !made) return made;
  result<output> file = output::open(path, new_file_kind);
  if (!file) return file.error();
  file->stream() << text;
  return file->commit();
}

result<> write_all(const fs::path& root, const snapshot_contents& contents) {
  for (const char* top : {"proc", "sys"}) {
    if (result<> made = make_folder(root / top); !made) return made;
  }
  for (const auto& [link, target] : contents.links) {
    if (result<> made = write_link(root, link, target); !made) return made;
  }
  for (const auto& [path, text] : contents.files) {
    if (result<> made = write_file(root / path, text); !made) return made;
  }
  return {};
}

void print_text(std::ostream& out, const snapshot_contents& saved, const std::string& folder) {
  if (saved.simulated) out << simulated_notice;
  print_paragraph(out, fmt::format("Saved {} in {}: {}, and {} that programs hold open.",
                                   format_count(saved.files.size(), "file"), folder,
                                   format_count(saved.devices.size(), "device"),
                                   format_count(saved.descriptors, "GPU descriptor")));
  if (saved.files.contains(nvml_transcript_name)) {
    print_paragraph(out, fmt::format("{} has what NVML says of the NVIDIA GPUs and their "
                                     "processes. It is for reading: --replay does not use it.",
                                     nvml_transcript_name));
  }
  const std::vector<std::string> names{saved.processes.begin(), saved.processes.end()};
  print_paragraph(out, fmt::format("Look before you share it: it holds the process names and ids "
                                   "of the GPU's users ({}).",
                                   names.empty() ? "none was seen" : detail::join(names, ", ")));
  for (const std::string& device : saved.asleep) {
    print_paragraph(out, device + " is asleep, so whatever would wake it was not read.");
  }
  if (saved.hidden_processes != 0) {
    out << "Some processes are hidden from this user. Seeing them needs "
        << (saved.is_root ? "CAP_SYS_PTRACE" : "root") << ".\n";
  }
  if (saved.skipped != 0) out << format_count(saved.skipped, "file") << " could not be read.\n";
}

class snapshot final : public subcommand {
 public:
  description describe() override {
    description described{
        "snapshot",
        "Save the GPU's files in /proc and /sys, so that `list` and `top` can replay them on "
        "another machine",
        {{"DIR", &folder_, "The folder to save them in, which must be new or empty", "", true},
         {"--json", &json_, "Print what was saved as JSON"},
         {"--after", &after_, "With --mock, run the simulation for this long first (default: 1s)",
          "TIME"}},
        {{"Save this machine's state for a bug report, and look at it later",
          "gputap snapshot my-gpu && gputap list --replay my-gpu"}}};
    machine_.add_arguments(described.arguments);
    return described;
  }

  result<int> run() override {
    output out = output::standard();
    if (folder_.empty()) return argument_error("DIR is empty", "Give the name of a new folder");
    const result<chosen_kernel> chosen = machine_.open(/*real_time=*/false);
    if (!chosen) return chosen.error();
    const result<std::chrono::nanoseconds> age = parse_duration("--after", after_.value_or("1s"));
    if (!age) return age.error();
    if (const auto& gpu = chosen->gpu) {
      gpu->advance(*age);
    } else if (after_) {
      return argument_error("--after is a time in a simulation", "Add --mock SCENARIO");
    }
    const snapshot_contents contents = gather_snapshot(chosen->kernel);

    const fs::path root = folder_;
    if (const result<> made = make_empty_folder(root); !made) return made.error();
    if (const result<> written = write_all(root, contents); !written) {
      std::error_code ignored;  // Half a snapshot would replay as a different machine.
      for (const char* top : {"proc", "sys", simulated_marker, nvml_transcript_name})
        fs::remove_all(root / top, ignored);
      return written.error();
    }
    if (json_) {
      print_json(out.stream(), contents, folder_);
    } else {
      print_text(out.stream(), contents, folder_);
    }
    if (const result<> written = out.commit(); !written) return written.error();
    return exit_success;
  }

 private:
  kernel_choice machine_;
  std::string folder_;
  std::optional<std::string> after_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<subcommand> make_snapshot() { return std::make_unique<snapshot>(); }

}  // namespace gputap::command
