#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // Property tests are seeded. RC_PARAMS="seed=N max_success=M" explores further.
  setenv("RC_PARAMS", "seed=20261225", 0);
  setenv("GPUTAP_BROKER", "none", 1);  // The machine's own is not the tests' to use.
  return doctest::Context{argc, argv}.run();
}
