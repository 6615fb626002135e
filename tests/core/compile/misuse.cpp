// With GPUTAP_MISUSE defined, each `expect` line must give one short error that holds its text.
#include <gputap/region.hpp>

using namespace gputap;

enum class part {
  none,
  counters,
  enable,
  read,
  drain,
  layout,
  snapshot,
  now_ns,
  problems,
  events,
  bind,
  record,
  gap
};

template <part Lacks>
struct pmu {
  std::vector<counter_info> counters()
    requires(Lacks != part::counters);
  result<lease> enable(const selection&)
    requires(Lacks != part::enable);
  result<> read(std::span<reading>)
    requires(Lacks != part::read);
};

template <part Lacks>
struct stream {
  std::vector<counter_info> counters()
    requires(Lacks != part::counters);
  result<lease> enable(const selection&)
    requires(Lacks != part::enable);
  result<> drain(auto& sink)
    requires(Lacks != part::drain);
};

template <part Lacks>
struct adapted {
  const std::shared_ptr<const counter_layout>& layout()
    requires(Lacks != part::layout);
  std::uint64_t snapshot(std::span<sample>, std::span<const sample>)
    requires(Lacks != part::snapshot);
  std::uint64_t now_ns()
    requires(Lacks != part::now_ns);
  std::vector<error> problems()
    requires(Lacks != part::problems);
};

template <part Lacks>
struct reducer {
  selection events(std::span<const counter_info>)
    requires(Lacks != part::events);
  std::vector<counter_info> bind(std::span<const counter_info>, std::span<const event_type>)
    requires(Lacks != part::bind);
  void record(const trace_record&)
    requires(Lacks != part::record);
  void gap(const trace_gap&)
    requires(Lacks != part::gap);
  void read(std::span<reading>)
    requires(Lacks != part::read);
};

struct immovable : pmu<part::none> {
  std::mutex mutex;
};

struct dump_returns_nothing : pmu<part::read> {
  void dump(std::span<std::uint32_t>);
};

static_assert(pmu_event_source<pmu<part::none>> && tracepoint_stream_source<stream<part::none>>);
static_assert(counter_source<adapted<part::none>> && stream_reducer<reducer<part::none>>);

#ifdef GPUTAP_MISUSE
void misuse(measurement& cost, pmu<part::none>& raw, adapted<part::now_ns>& timeless) {
  stream<part::none> good;
  select(pmu<part::counters>{});       // expect: > counters()`
  compose(raw, pmu<part::enable>{});   // expect: enable(const gputap::selection&)`
  share(pmu<part::read>{});            // expect: `read(std::span<gputap::reading>)`,
  any_source{dump_returns_nothing{}};  // expect: returning `gputap::result<>`
  compose(immovable{});                // expect: a source must be movable
  select(adapted<part::none>{});       // expect: already selected

  region{raw, cost};                            // expect: through gputap::select
  region{timeless, cost};                       // expect: now_ns()`
  compose(adapted<part::layout>{});             // expect: layout()`
  share(adapted<part::snapshot>{});             // expect: snapshot(std::span
  any_source{}.add(adapted<part::problems>{});  // expect: problems()`

  reduce(stream<part::drain>{}, event_count{});     // expect: a stream needs
  reduce(stream<part::counters>{}, event_count{});  // expect: > counters()`
  reduce(good, reducer<part::events>{});            // expect: selection events(
  reduce(good, reducer<part::bind>{});              // expect: >> bind(
  reduce(good, reducer<part::record>{});            // expect: reducer needs `record(
  reduce(good, reducer<part::gap>{});               // expect: reducer needs `gap(
  reduce(good, reducer<part::read>{});              // expect: reducer needs `read(
}
#endif
