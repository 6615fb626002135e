// One empty scope, as a C program records it.
#include <gputap/gputap.h>

void scope_in_c(void) { GPUTAP_SCOPE("scope"); }
