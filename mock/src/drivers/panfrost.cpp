// The panfrost driver's parameters and counter dumps, as of Linux 6.12 or 7.3.
#include <gputap/mock/mali.hpp>

#include "../timeline.hpp"
#include "drivers.hpp"
#include "mali_hardware.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <deque>
#include <limits>
#include <map>
#include <utility>

namespace gputap::inline v2::mock {
namespace internal {
namespace {

struct get_param_request {
  std::uint32_t param, pad;
  std::uint64_t value;
};

struct enable_request {
  std::uint32_t enable, counterset;
};

struct dump_request {
  std::uint64_t buffer;
  std::uint32_t state, pad;
};

constexpr std::uint32_t session_dead = 1;
constexpr std::uint32_t session_interrupted = 2;
constexpr std::uint64_t nobody = 0;
constexpr std::uint64_t another_process = std::numeric_limits<std::uint64_t>::max();
constexpr std::uint32_t junk = 0xdead0000;

class perfcnt final : public device_view {
 public:
  explicit perfcnt(device& gpu) : hardware{gpu}, gpu_{&gpu} {}

  mali_hardware hardware;
  std::uint64_t owner = nobody;  // A client's id.
  std::deque<dump_fault> faults;
  std::deque<mali_dump> history;
  std::map<int, mali_truth> last_by_thread;

  void elapse(std::uint64_t from_ns, std::uint64_t to_ns) override {
    hardware.elapse(to_ns - from_ns);
  }

  void after_reset() override {
    cleared_at_ = hardware.totals();
    if (gpu_->options.mali.reports_resets) {
      state_ |= session_interrupted;
    } else {
      counting_ = false;
    }
  }

  void client_closed(const client_state& client) override { disable(client.id); }

  int enable(std::uint64_t user, std::uint32_t counterset) {
    if (owner != nobody && owner != user) return -EBUSY;
    if (owner == user && (state_ & session_dead) == 0) return 0;
    if (std::exchange(owner, user) == nobody) gpu_->hold_awake(0, true);
    cleared_at_ = hardware.totals();
    counterset_ = counterset;
    counting_ = true;
    state_ = 0;
    return 0;
  }

  int disable(std::uint64_t user) {
    if (owner != user) return -EINVAL;
    owner = nobody;
    gpu_->hold_awake(0, false);
    return 0;
  }

  int dump(std::uint64_t user, dump_request& request) {
    if (owner != user) return -EINVAL;
    const std::optional<dump_fault> fault = take_fault();
    const bool reports = gpu_->options.mali.reports_resets;
    if (fault == dump_fault::reset || fault == dump_fault::fatal_reset) gpu_->reset();
    if (fault == dump_fault::fatal_reset && reports) state_ |= session_dead;
    request.state = state_;
    if ((state_ & session_dead) != 0) return -EIO;
    state_ = 0;
    if (fault == dump_fault::reset && reports) return -EAGAIN;
    if (fault && fault != dump_fault::interrupted) return -ETIMEDOUT;
    if (fault) return sample(nullptr, EINTR);
    return sample(user_pointer(request.buffer), request.buffer == 0 ? EFAULT : 0);
  }

  mali_truth truth(const mali_hardware::blocks& totals) const {
    mali_truth out = hardware.truth(totals);
    out.dumps = dumps_;
    out.flush_ns = flush_ns_;
    return out;
  }

 private:
  std::optional<dump_fault> take_fault() {
    if (faults.empty()) return std::nullopt;
    const dump_fault next = faults.front();
    faults.pop_front();
    return next;
  }

  int sample(std::byte* into, int error) {
    mali_hardware::blocks totals = hardware.totals();
    if (into != nullptr) write_blocks(totals, into);
    ++dumps_;
    flush_ns_ += gpu_->stall_running_jobs(to_ns(gpu_->options.mali.flush_cost));
    history.push_back({truth(totals), gettid(), error});
    if (error == 0) last_by_thread[history.back().thread] = history.back().truth;
    if (history.size() > gpu_->options.mali.dump_history) history.pop_front();
    cleared_at_ = std::move(totals);
    return -error;
  }

  void write_blocks(const mali_hardware::blocks& totals, std::byte* into) const {
    for (std::size_t i = 0; i < totals.size(); ++i) {
      std::array<std::uint32_t, mali_hardware::block_words> words{};
      if (counting_ && !totals[i].kind) {
        for (unsigned word = 0; word < words.size(); ++word) words[word] = junk + word;
      } else if (counting_) {
        words[0] = static_cast<std::uint32_t>(gpu_->host.time_ns);
        words[1] = static_cast<std::uint32_t>(gpu_->host.time_ns >> 32);
        words[2] = 0xffff;  // One bit for each four words.
        for (unsigned word = mali_hardware::header_words; word < words.size(); ++word) {
          const std::uint64_t counted = totals[i].words[word] - cleared_at_[i].words[word];
          words[word] = static_cast<std::uint32_t>(
              std::min<std::uint64_t>(counterset_ == 0 ? counted : 0, 0xffffffff));
        }
      }
      std::memcpy(into + i * sizeof words, words.data(), sizeof words);
    }
  }

  device* gpu_;
  mali_hardware::blocks cleared_at_;
  bool counting_ = false;
  std::uint32_t counterset_ = 0;
  std::uint32_t state_ = 0;
  std::uint64_t dumps_ = 0;
  std::uint64_t flush_ns_ = 0;
};

int get_param(const mali_options& mali, get_param_request& request) {
  constexpr std::uint32_t last_param = 40;
  if (request.pad != 0 || request.param > last_param) return -EINVAL;
  const auto bus_log2 = static_cast<std::uint64_t>(std::countr_zero(mali.bus_bits));
  switch (request.param) {
    case 0: request.value = mali.product_id; break;
    case 2: request.value = mali.shader_present; break;
    case 3: request.value = 1; break;  // TILER_PRESENT
    case 4: request.value = mali.l2_present; break;
    case 8: request.value = bus_log2 << 24 | 0x110206; break;  // The rest is the cache's shape.
    case 11: request.value = (mali.l2_slices - 1) << 8 | 1; break;
    default: request.value = 0;
  }
  return 0;
}

int driver_ioctl(client_state& caller, unsigned long request, void* argument) {
  const mali_options& mali = caller.gpu->options.mali;
  perfcnt& counters = *caller.gpu->view<perfcnt>();
  const auto enable = [&](const enable_request& wanted) {
    if (!mali.unstable_ioctls) return -ENOSYS;
    const bool bifrost = mali.product_id >= 0x1000;
    if (wanted.counterset > (bifrost ? 1U : 0U)) return -EINVAL;
    return wanted.enable != 0 ? counters.enable(caller.id, wanted.counterset)
                              : counters.disable(caller.id);
  };
  const auto dump = [&](dump_request& wanted) {
    return mali.unstable_ioctls ? counters.dump(caller.id, wanted) : -ENOSYS;
  };
  switch (_IOC_NR(request)) {
    case 0x44:
      return with_argument<get_param_request>(request, argument, true,
                                              [&](auto& asked) { return get_param(mali, asked); });
    case 0x46: return with_argument<enable_request>(request, argument, false, enable);
    case 0x47: return with_argument<dump_request>(request, argument, mali.reports_resets, dump);
    default: return -EINVAL;
  }
}

void attach(device& gpu) {
  gpu.views.push_back(std::make_unique<perfcnt>(gpu));
  if (gpu.options.mali.reports_resets) gpu.driver_version = {1, 7, 0};
}

// Runs `action` under the lock. Without a Mali, the result is zero.
template <class Action>
auto on_counters(const gpu& handle, Action action) {
  device& unit = access::device_of(handle);
  const auto lock = unit.host.lock();
  auto* const counters = unit.view<perfcnt>();
  return counters != nullptr ? action(*counters) : decltype(action(*counters))();
}

}  // namespace

const personality panfrost_personality{.id = driver::panfrost,
                                       .name = "panfrost",
                                       .description = "panfrost DRM",
                                       .version = {1, 2, 0},
                                       .compatible = "arm,mali-bifrost",
                                       .attach = attach,
                                       .ioctl = driver_ioctl};

}  // namespace internal

using internal::on_counters;

mali_truth mali_counters::truth() const {
  return on_counters(gpu_, [](auto& state) { return state.truth(state.hardware.totals()); });
}

std::vector<mali_dump> mali_counters::dumps() const {
  return on_counters(gpu_, [](auto& state) {
    return std::vector<mali_dump>(state.history.begin(), state.history.end());
  });
}

mali_truth mali_counters::at_my_last_dump() const {
  return on_counters(gpu_, [](auto& state) { return state.last_by_thread[gettid()]; });
}

bool mali_counters::add(mali_block block, unsigned instance, unsigned word,
                        std::uint64_t amount) const {
  return on_counters(
      gpu_, [&](auto& state) { return state.hardware.add(block, instance, word, amount); });
}

std::uint64_t mali_counters::total(mali_block block, unsigned instance, unsigned word) const {
  return on_counters(gpu_,
                     [&](auto& state) { return state.hardware.total(block, instance, word); });
}

bool mali_counters::enabled() const {
  return on_counters(gpu_, [](auto& state) { return state.owner != internal::nobody; });
}

bool mali_counters::hold_elsewhere(bool hold) const {
  return on_counters(gpu_, [&](auto& state) {
    if (hold) return state.enable(internal::another_process, 0) == 0;
    return state.owner == internal::nobody || state.disable(internal::another_process) == 0;
  });
}

void mali_counters::fail_next_dump(dump_fault fault) const {
  on_counters(gpu_, [&](auto& state) { state.faults.push_back(fault); });
}

}  // namespace gputap::inline v2::mock
