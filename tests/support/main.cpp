#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // Property tests are seeded. RC_PARAMS="seed=N max_success=M" explores further.
  setenv("RC_PARAMS", "seed=20261225", 0);
  return doctest::Context{argc, argv}.run();
}
