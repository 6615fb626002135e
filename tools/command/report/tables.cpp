#include "tables.hpp"

#include "tables/clients.hpp"
#include "tables/counters.hpp"
#include "tables/driver_calls.hpp"
#include "tables/frames.hpp"
#include "tables/gpu_spans.hpp"
#include "tables/jobs.hpp"
#include "tables/losses.hpp"
#include "tables/one_shots.hpp"
#include "tables/scopes.hpp"

namespace gputap::command {

// A new table is a function under tables/, and a line here.
void draw_report_tables(const table_context& report) {
  frames_table(report);
  scopes_table(report);
  unfinished_scopes_table(report);
  driver_calls_table(report);
  gpu_frames_table(report);
  gpu_passes_table(report);
  pass_statistics_table(report);
  pass_counters_table(report);
  counters_table(report);
  measurements_table(report);
  jobs_table(report);
  queue_waits_table(report);
  one_shot_tables(report);
  clients_table(report);
  plots_table(report);
  marks_table(report);
  losses_table(report);
  problems_table(report);
}

}  // namespace gputap::command
