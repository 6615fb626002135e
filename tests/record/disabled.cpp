// Linked beside files that have the macros on, as when one library of an app is compiled without.
#define GPUTAP_DISABLE
#include <gputap/measured_scope.hpp>

namespace gputap::test {

// Returns how many arguments were evaluated.
int use_every_disabled_macro() {
  int evaluations = 0;
  const auto name = [&] { return std::to_string(++evaluations); };
  const int only_plotted = 3;
  any_source sources;
  measurement cost;
  GPUTAP_THREAD_NAME(name());
  GPUTAP_FRAME();
  GPUTAP_SCOPE("scope");
  GPUTAP_SCOPE_DYNAMIC(name());
  GPUTAP_STAGES(pass, "first");
  GPUTAP_STAGE(pass, "second");
  GPUTAP_MARK("mark");
  GPUTAP_MARK_DYNAMIC(name());
  GPUTAP_PLOT("plot", only_plotted);
  GPUTAP_PLOT_DYNAMIC(name(), only_plotted);
  GPUTAP_MEASURED_SCOPE("measured", sources, cost);
  return evaluations;
}

}  // namespace gputap::test
