#include "recorded_passes.hpp"

#include <gputap/capture/reader.hpp>

#include <stdexcept>

namespace game::check {
namespace {

struct pass_reader : gputap::capture_visitor {
  explicit pass_reader(const gputap::capture_info& its_info) : info{its_info} {}

  void gpu_pass(const gputap::captured_gpu_pass& pass) {
    recorded_pass read{info.names[pass.name], pass.frame,
                       static_cast<double>(pass.end_ns - pass.begin_ns)};
    for (const gputap::captured_value& count : pass.values) {
      if (const std::optional<double> value = count.value.value) {
        read.counts[info.counter_sets[count.set][count.counter].name] = *value;
      }
    }
    passes.push_back(std::move(read));
  }

  const gputap::capture_info& info;
  std::vector<recorded_pass> passes;
};

}  // namespace

std::vector<recorded_pass> read_passes(const std::string& path) {
  const gputap::result<gputap::capture> opened = gputap::capture::open(path);
  if (!opened) throw std::runtime_error{opened.error().message()};
  pass_reader reader{opened->info()};
  if (const auto read = opened->visit(reader); !read) {
    throw std::runtime_error{read.error().message()};
  }
  return std::move(reader.passes);
}

}  // namespace game::check
