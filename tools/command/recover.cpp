// gputap recover: a capture from the crash ring that a dead process has left.
#include "json_rows.hpp"
#include "output.hpp"
#include "process_capture.hpp"
#include "subcommands.hpp"

#include <gputap/capture/recover.hpp>

namespace gputap::command {
namespace {

class recover_command final : public subcommand {
 public:
  description describe() override {
    return {
        "recover",
        "Make a capture of a crashed app's last moments, from its crash ring file",
        {{"RING", &ring_,
          "The crash ring: the file in which the app's profiler kept its latest events, as named "
          "by GPUTAP_CRASH_RING or the option `crash_ring`. `gputap record` recovers its own rings",
          "", true},
         {"-o,--output", &path_, "Write the capture to this file", "FILE", true},
         {"--json", &json_, "Print the closing summary as one line of JSON"}},
        {{"Recover what the game was doing when it crashed",
          "gputap recover /dev/shm/my-game.ring -o crash.gputap"}}};
  }

  result<int> run() override {
    if (path_ == "-") return argument_error("-o is not a regular file", "Give the name of one");
    if (const result<> made = recover(ring_, path_); !made) return made.error();
    const result<process_capture> made = read_capture(path_);
    if (!made) return made.error();
    output out = output::standard();
    if (json_) {
      out.stream() << to_ascii(capture_row(*made)) << '\n';
    } else {
      for (const std::string& line : lines_about(*made))
        out.stream() << detail::printable(line) << '\n';
    }
    if (const result<> written = out.commit(); !written) return written.error();
    return exit_success;
  }

 private:
  std::string ring_;
  std::string path_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<subcommand> make_recover() { return std::make_unique<recover_command>(); }

}  // namespace gputap::command
