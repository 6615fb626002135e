// gputap report: frame times, scopes, counters and losses.
#include "output.hpp"
#include "report/render.hpp"
#include "subcommands.hpp"

namespace gputap::command {
namespace {

class report final : public subcommand {
 public:
  description describe() override {
    return {"report",
            "Show a capture's frame times, scopes, counters and losses",
            {{.names = "CAPTURE", .target = &path_, .help = "The file to read", .required = true},
             {"--json", &json_, "Print JSON, with every row"},
             {"--all", &all_, "Print every row, and whole names"}}};
  }

  result<int> run() override {
    output out = output::standard();
    const result<capture> opened = capture::open(path_);
    if (!opened) return opened.error();
    const result<detail::capture_summary> summary = detail::summarize(*opened);
    if (!summary) return summary.error();
    const capture_info& info = opened->info();
    if (info.damage) print_warning(*info.damage);
    if (json_) {
      print_json_report(out.stream(), info, *summary);
    } else {
      print_text_report(out.stream(), info, *summary, all_);
    }
    if (const result<> written = out.commit(); !written) return written.error();
    return exit_success;
  }

 private:
  std::string path_;
  bool json_ = false;
  bool all_ = false;
};

}  // namespace

std::unique_ptr<subcommand> make_report() { return std::make_unique<report>(); }

}  // namespace gputap::command
