// What holds for any workload.
#include <gputap/mock/mock.hpp>

#include <doctest/doctest.h>
#include <rapidcheck.h>

using namespace gputap;
using namespace std::chrono_literals;

namespace {

unsigned below(unsigned limit) { return *rc::gen::resize(100, rc::gen::inRange(0U, limit)); }
std::chrono::nanoseconds up_to_10ms() { return std::chrono::nanoseconds{below(10'000'000)}; }

// The end of every job, then the energy and the cycles.
std::vector<std::uint64_t> outcome(const mock::gpu& gpu) {
  std::vector<std::uint64_t> figures;
  for (const auto& job : gpu.finished_jobs()) figures.push_back(job.end_ns);
  figures.push_back(gpu.truth().energy_nj);
  figures.push_back(gpu.truth().gts[0].cycles);
  return figures;
}

}  // namespace

TEST_CASE("busy time is conserved across jobs, contexts, clients and engines") {
  CHECK(rc::check([] {
    const mock::gpu gpu{{.media_gt = below(2) == 0}};
    const std::array users{gpu.add_client(), gpu.add_client()};
    const std::array contexts{users[0].add_context(), users[0].add_context(),
                              users[1].add_context()};
    std::vector<mock::fence> fences(1);
    for (unsigned steps = below(60); steps > 0; --steps) {
      const unsigned choice = below(10);
      if (choice == 0) gpu.reset();
      if (choice == 1) gpu.throttle(100 + below(1200));
      if (choice < 4) gpu.advance(up_to_10ms());
      fences.push_back(contexts[below(3)].submit(
          {.engine = static_cast<mock::engine_class>(below(4)),
           .work = up_to_10ms(),
           .fixed = up_to_10ms(),
           .after = {fences[below(static_cast<unsigned>(fences.size()))]}}));
    }
    for (const auto& done : fences) RC_ASSERT(done.wait());

    const auto jobs = gpu.finished_jobs();
    RC_ASSERT(jobs.size() + 1 == fences.size());
    for (const mock::engine_class kind : mock::gpu_options{}.engines) {
      std::uint64_t of_jobs = 0;
      std::uint64_t of_contexts = 0;
      std::uint64_t of_clients = 0;
      std::array<std::uint64_t, 2> free_from_ns{};
      for (const auto& job : jobs) {
        if (job.engine != kind) continue;
        RC_ASSERT(job.start_ns >= std::exchange(free_from_ns.at(job.instance), job.end_ns));
        of_jobs += job.end_ns - job.start_ns;
      }
      for (const auto& context : contexts) of_contexts += context.truth()[kind].busy_ns;
      for (const auto& user : users) of_clients += user.truth().usage[kind].busy_ns;
      RC_ASSERT(gpu.truth().busy_ns(kind) == of_jobs);
      RC_ASSERT(of_contexts == of_jobs);
      RC_ASSERT(of_clients == of_jobs);
    }
  }));
}

TEST_CASE("a seed fixes the run, however its time is sliced and whatever the driver") {
  const mock::scenario desktop = *mock::load_scenario("desktop");
  CHECK(rc::check([&] {
    mock::scenario plan = desktop;
    plan.seed = *rc::gen::arbitrary<std::uint64_t>();
    const mock::gpu at_once = mock::simulate(plan);
    plan.gpu.driver = mock::driver::xe;
    const mock::gpu sliced = mock::simulate(plan);
    plan.seed ^= std::uint64_t{1} << below(64);
    const mock::gpu reseeded = mock::simulate(plan);

    const std::uint64_t start_ns = sliced.now_ns();
    while (sliced.now_ns() - start_ns < 300'000'000) sliced.advance(up_to_10ms() + 1ms);
    const std::chrono::nanoseconds whole{sliced.now_ns() - start_ns};
    at_once.advance(whole);
    reseeded.advance(whole);
    RC_ASSERT(outcome(at_once) == outcome(sliced));
    RC_ASSERT(outcome(at_once) != outcome(reseeded));
  }));
}
