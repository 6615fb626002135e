#include <microprofile.h>

#include "peers/peer.hpp"

int main() {
  MicroProfileOnThreadCreate("main");
  MicroProfileSetEnableAllGroups(1);
  const auto one_scope = [] { MICROPROFILE_SCOPEI("bench", "scope", 0); };
  one_scope();  // A group is enabled by the flip after its first use.
  MicroProfileFlip(nullptr);
  gputap::bench::measure_peer(one_scope, [] { MicroProfileFlip(nullptr); });
  MicroProfileShutdown();
}
