// Waits until it is killed, or with one argument exits at once. With `SECONDS COMMAND...`, it is a
// launcher that becomes that command after that long.
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argc <= 2) return argc == 2 ? 0 : pause();
  sleep((unsigned)strtoul(argv[1], NULL, 10));
  return execvp(argv[2], argv + 2);
}
