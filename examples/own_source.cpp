// A source of one's own: a renderer's private counters, measured by a region.
#include <gputap/region.hpp>

#include <iostream>

struct renderer {
  std::uint64_t draws = 0;
  std::uint64_t texture_bytes = 0;
};

// `read` makes it a source of running totals and levels. It fills one reading for each counter.
struct renderer_counters {
  const renderer* watched;

  static std::vector<gputap::counter_info> counters() {
    return {{.name = "draws"},
            {.name = "textures", .unit = "bytes", .kind = gputap::counter_kind::gauge}};
  }
  static gputap::result<gputap::lease> enable(const gputap::selection& /*wanted*/) {
    return gputap::lease{counters()};  // They always count, so there is nothing to switch on.
  }
  gputap::result<> read(std::span<gputap::reading> out) const {
    out[0] = watched->draws;
    out[1] = watched->texture_bytes;
    return {};
  }
};

int main() {
  renderer scene{.draws = 1000, .texture_bytes = 4096};
  auto source = gputap::select(renderer_counters{&scene});

  gputap::measurement cost;
  {
    const gputap::region region{source, cost};
    scene.draws += 12;
    scene.texture_bytes += 1024;
  }

  const std::optional<double> draws = cost["draws"];
  const std::optional<double> textures = cost["textures"];
  if (!draws || !textures) return 1;
  std::cout << *draws << " draws, and " << *textures << " bytes of textures at the end\n";
}
