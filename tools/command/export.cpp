// gputap export: a capture as a Perfetto trace, Chrome JSON, CSV or folded stacks.
#include "export/formats.hpp"
#include "output.hpp"
#include "output_kinds.hpp"
#include "progress.hpp"
#include "range_options.hpp"
#include "subcommands.hpp"
#include "units.hpp"

#include <gputap/export/csv.hpp>

#include <strings.h>

#include <array>

namespace gputap::command {
namespace {

struct export_format {
  const char* name;                                            // Also its extension.
  result<> (*write)(const diagnosed_capture&, std::ostream&);  // Null if it needs no verdicts.
  bool binary = false;
};

constexpr std::array formats{export_format{"pftrace", write_perfetto_trace, true},
                             export_format{"perfetto-trace", write_perfetto_trace, true},
                             export_format{"json", write_json_trace},
                             export_format{"csv", nullptr},
                             export_format{"frames", write_frame_rows},
                             export_format{"folded", write_folded_stacks}};

result<> write_export(const export_format& format, const capture& source, std::ostream& stream) {
  if (format.write == nullptr) return export_csv(source, stream);
  const result<detail::diagnosis> diagnosis = [&] {
    progress_line progress;
    return detail::diagnosis::of(
        source, {.progress = [&](double share) { progress.show("reading the capture", share); }});
  }();
  if (!diagnosis) return diagnosis.error();
  return format.write({source, *diagnosis}, stream);
}

// Passes an exporter's blocks on, and shows how much that has been.
class watched_stream final : std::streambuf, public std::ostream {
 public:
  explicit watched_stream(std::ostream& to) : std::ostream{this}, to_{to} {}

 private:
  using traits = std::char_traits<char>;

  std::streamsize xsputn(const char* bytes, std::streamsize count) override {
    written_ += static_cast<double>(count);
    progress_.show("exporting, " + format_quantity(written_, "bytes") + " written");
    return to_.write(bytes, count) ? count : 0;
  }
  int overflow(int byte) override {
    const bool is_flush = byte == traits::eof();
    return is_flush || to_.put(traits::to_char_type(byte)) ? traits::not_eof(byte) : traits::eof();
  }
  int sync() override { return to_.flush() ? 0 : -1; }

  std::ostream& to_;
  progress_line progress_;
  double written_ = 0;
};

class export_capture final : public subcommand {
 public:
  description describe() override {
    return {"export",
            "Convert a capture to a Perfetto trace, Chrome JSON, CSV or folded stacks",
            {{"CAPTURE", &path_, "The capture file to read", "", true},
             {"-o,--output", &output_path_,
              "Write to this file, whose extension chooses the format: .pftrace, .json, .csv or "
              ".folded. Give - for standard output",
              "FILE", true},
             {"--format", &format_,
              "Choose the format, whatever the file's extension: pftrace (Perfetto), json "
              "(Chrome's trace format), csv (a row for each event), frames (CSV with a row for "
              "each frame) or folded (stacks for a flame graph)",
              "NAME"},
             range_.from(),
             range_.to()},
            {{"Make a trace to open in Perfetto", "gputap export run.gputap -o run.pftrace"},
             {"Make a table of frame times for a spreadsheet",
              "gputap export run.gputap --format frames -o frames.csv"}}};
  }

  result<int> run() override {
    if (would_overwrite(output_path_, path_)) {
      return refusal("that is the capture itself", "Choose another output");
    }
    const result<export_format> format = choose_format();
    if (!format) return format.error();
    const result<detail::range_request> range = range_.request();
    if (!range) return range.error();
    result<output> out = output::open(output_path_, export_kind);
    if (!out) return out.error();
    if (format->binary && out->is_terminal()) {
      return refusal("it is a terminal, and a Perfetto trace is not text",
                     "Write to a file or a pipe");
    }
    const result<capture> opened = detail::open_range(path_, *range);
    if (!opened) return opened.error();

    const result<> exported = [&] {
      // What goes to standard output may reach the terminal, through a pipe or not.
      if (output_path_ == "-" || out->is_terminal())
        return write_export(*format, *opened, out->stream());
      watched_stream watched{out->stream()};
      return write_export(*format, *opened, watched);
    }();
    // An exporter knows only that its stream failed. The output knows why.
    if (const result<> written = out->status(); !written) return written.error();
    if (!exported) return exported.error();
    if (const result<> committed = out->commit(); !committed) return committed.error();
    if (const std::optional<error>& damage = opened->info().damage) print_warning(*damage);
    return exit_success;
  }

 private:
  error refusal(std::string_view cause, std::string_view remedy) const {
    return detail::make_error(
        std::errc::invalid_argument,
        "export to " + (output_path_ == "-" ? "standard output" : output_path_), cause, remedy);
  }

  result<export_format> choose_format() const {
    const std::size_t dot = output_path_.rfind('.');
    const std::string extension = dot == std::string::npos ? "" : output_path_.substr(dot + 1);
    const std::string& wanted = format_.empty() ? extension : format_;
    for (const export_format& format : formats) {
      if (::strcasecmp(wanted.c_str(), format.name) == 0) return format;
    }
    const std::string choose = "--format pftrace, json, csv, frames or folded";
    if (!format_.empty()) return refusal("there is no format `" + format_ + "`", "Give " + choose);
    if (output_path_ == "-")
      return refusal("it has no extension to name a format", "Give " + choose);
    return refusal("its extension names no format",
                   "End it in .pftrace, .json, .csv or .folded, or give " + choose);
  }

  std::string path_;
  std::string output_path_;
  std::string format_;
  range_options range_;
};

}  // namespace

std::unique_ptr<subcommand> make_export() { return std::make_unique<export_capture>(); }

}  // namespace gputap::command
