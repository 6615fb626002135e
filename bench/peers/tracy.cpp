#include "peers/peer.hpp"

extern "C" void one_scope();

int main() {
  gputap::bench::measure_peer(one_scope, [] {});
}
