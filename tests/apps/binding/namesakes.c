// A plugin whose own functions and variables have GL's names, but not GL's types.
#include <stdio.h>

// NOLINTBEGIN(readability-identifier-naming)
double glXSwapBuffers(double a, double b) { return a * b; }
const char* glGetIntegerv(void) { return "its own glGetIntegerv"; }
void (*glBeginQuery)(unsigned, unsigned) = NULL;  // As GLEW and glad have them.
// NOLINTEND(readability-identifier-naming)

int main(void) {
  printf("%g, %s, %s\n", glXSwapBuffers(6, 7), glGetIntegerv(),
         glBeginQuery == NULL ? "no glBeginQuery" : "a glBeginQuery");
  return 0;
}
