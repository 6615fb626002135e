/* C functions, of which some are exported. See mark.h. */
#include "mark.h"

#define TEN(code) code code code code code code code code code code

/* The linker discards it. Its lines then start at address 0, and reach over those of the others. */
/* NOLINTNEXTLINE(bugprone-macro-repeated-side-effects) */
void unused(volatile int* number) { TEN(TEN(TEN(TEN(++*number;)))) }

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): as in glibc. */
APART void __libc_fetch(void) { MARK("aliased"); }
void __fetch(void) __attribute__((alias("__libc_fetch")));
/* NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming) */
void fetch(void) __attribute__((weak, alias("__libc_fetch")));
void fetch64(void) __attribute__((weak, alias("__libc_fetch")));

static INLINED void helper(void) { MARK("inlined"); }

/* It comes straight after an exported function. */
APART static void hidden(void) {
  MARK("hidden");
  helper();
}

int main(void) {
  fetch();
  hidden();
  return 0;
}
