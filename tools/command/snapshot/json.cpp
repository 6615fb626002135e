// The JSON of snapshot. Keys are only ever added; docs/reference/monitoring.md lists them.
#include "../json_rows.hpp"
#include "contents.hpp"

namespace gputap::command {

void print_json(std::ostream& out, const snapshot_contents& saved, const std::string& folder) {
  document all{out};
  all.member("simulated", saved.simulated);
  all.member("folder", folder);
  all.member("files", saved.files.size());
  all.member("devices", saved.devices);
  all.member("asleep", saved.asleep);
  all.member("processes", saved.processes);
  all.member("descriptors", saved.descriptors);
  all.member("hidden_processes", saved.hidden_processes);
  all.member("skipped", saved.skipped);
  all.end();
}

}  // namespace gputap::command
