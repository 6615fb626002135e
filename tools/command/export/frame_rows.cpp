// A CSV table with a row for each frame of the main stream.
#include "../findings/wording.hpp"
#include "formats.hpp"

#include <gputap/export/csv_writer.hpp>
#include <gputap/export/labels.hpp>

namespace gputap::command {
namespace {

// The columns, in order. New ones are only ever appended. What is left empty is an empty cell.
struct frame_cells {
  static constexpr std::string_view header =
      "frame,begin_ns,time_ns,usual_ns,cpu_ns,gpu_ns,gpu_quality,slow,pause,verdict,culprit,"
      "function,process\n";

  std::optional<std::uint64_t> frame{};
  std::optional<std::uint64_t> begin_ns{};
  std::optional<std::uint64_t> time_ns{};
  std::optional<long long> usual_ns{};
  std::optional<std::uint64_t> cpu_ns{};
  std::optional<std::uint64_t> gpu_ns{};
  std::string_view gpu_quality{};
  std::optional<int> slow{};
  std::optional<int> pause{};
  std::string_view verdict{};
  detail::csv_text culprit{};
  detail::csv_text function{};
};

// Jobs are better than spans, since they hold no idle time.
void add_gpu_cells(frame_cells& cells, const detail::frame_facts& facts, std::size_t index) {
  const std::optional<detail::frame_work> work = facts.gpu.work(index);
  if (!work) return;
  const std::optional<detail::gpu_union> spans =
      work->is_from_jobs ? std::nullopt
                         : facts.gpu.times.unions_of(facts.frames.stream.number(index)).all;
  cells.gpu_ns = spans ? spans->ns : static_cast<std::uint64_t>(std::llround(work->most_ns));
  cells.gpu_quality = spans && spans->is_upper_bound ? "upper_bound"
                      : work->is_roughly_placed      ? "estimated"
                                                     : "exact";
}

void add_verdict_cells(frame_cells& cells, const detail::diagnosis& diagnosis, std::size_t index) {
  const detail::frame_table& table = diagnosis.frames();
  const frame_verdict verdict = diagnosis.verdict(index);
  cells.time_ns = verdict.time_ns;
  if (const double ns = table.usual_ns(index); ns > 0) cells.usual_ns = std::llround(ns);
  cells.slow = verdict.is_slow ? 1 : 0;
  cells.pause = table.is_pause(index) ? 1 : 0;
  cells.verdict = detail::words_for(verdict.cause).key;
  // Only a few of the typical frames keep their scopes and passes, so none of them names any.
  if (!table.is_longer(index)) return;
  cells.culprit = detail::csv_text{blame_of(verdict)};
  const detail::culprit_detail* const known = verdict.culprit.last().detail.get();
  if (const detail::stack_frame* const own = known == nullptr ? nullptr : known->own_frame())
    cells.function = detail::csv_text{own->function};
}

}  // namespace

result<> write_frame_rows(const diagnosed_capture& from, std::ostream& stream) {
  const capture_info& info = from.source.info();
  const detail::frame_table& table = from.diagnosis.frames();
  if (table.size() == 0) {
    return detail::make_error(
        std::errc::invalid_argument, "export a table of frames",
        from.source.detail_range() ? "the range has no frames" : "the capture has no frames",
        "Give --format csv to export its other events");
  }
  const detail::csv_text process{detail::process_label(info)};
  detail::export_output out{stream};
  detail::csv_cells rows{out, frame_cells::header};
  for (std::size_t index = 0; index < table.size(); ++index) {
    const detail::frame_row row = table[index];
    frame_cells cells{.frame = row.number,
                      .begin_ns = row.begin_ns - std::min(row.begin_ns, info.begin_ns),
                      .cpu_ns = row.spent.running_ns};
    add_gpu_cells(cells, from.diagnosis.facts(), index);
    if (row.has_time) add_verdict_cells(cells, from.diagnosis, index);
    rows.write(cells.frame, cells.begin_ns, cells.time_ns, cells.usual_ns, cells.cpu_ns,
               cells.gpu_ns, cells.gpu_quality, cells.slow, cells.pause, cells.verdict,
               cells.culprit, cells.function, process);
  }
  return out.finish("write the table of frames");
}

}  // namespace gputap::command
