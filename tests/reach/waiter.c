// Waits until it is killed, or with an argument exits at once.
#include <unistd.h>

int main(int argc, char** argv) {
  (void)argv;
  return argc > 1 ? 0 : pause();
}
