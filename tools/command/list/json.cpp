// The JSON of list. Keys are only ever added; docs/reference/monitoring.md lists them.
#include "json.hpp"
#include "../json_rows.hpp"

namespace gputap::command {
namespace {

json listed_counter_row(const counter_info& counter) {
  json row;
  add_counter(row, counter);
  row["disturbs"] = to_string(counter.disturbs);
  row["description"] = counter.description;
  return row;
}

}  // namespace

void print_json(std::ostream& out, const machine_listing& listing) {
  document all{out};
  all.member("simulated", listing.simulated);
  all.list("devices", listing.devices, [](const detail::drm_device& device) {
    json row;
    row["name"] = device.name;
    row["driver"] = device.driver.empty() ? json(nullptr) : json(device.driver);
    row["node"] = device.render_node.empty() ? json(nullptr) : json(device.render_node);
    return row;
  });
  all.list("sources", listing.sources, [](const listed_source& source) {
    json row;
    row["name"] = source.name;
    row["counters"] = json_array(source.counters, listed_counter_row);
    row["problems"] = json_array(source.problems, error_row);
    return row;
  });
  all.end();
}

}  // namespace gputap::command
