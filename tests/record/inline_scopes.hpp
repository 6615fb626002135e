// Scopes in a header. The files that include it have used __COUNTER__ a different number of times.
#pragma once

#include <gputap/scope.hpp>

namespace gputap::test {

[[gnu::always_inline]] inline void inline_scopes() {
  GPUTAP_SCOPE("outer");
  GPUTAP_SCOPE("inner");
}

void inline_scopes_from_another_file();

}  // namespace gputap::test
