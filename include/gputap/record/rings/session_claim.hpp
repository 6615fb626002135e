// The right to be the process's one profiler, and the means to tell every module about it.
#pragma once

#include <gputap/record/rings/entry_points.hpp>
#include <gputap/record/scopes/modules.hpp>

#include <dlfcn.h>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

inline recorder* module_recorder = nullptr;  // Guarded by the claim.

// The C library's lock on its list of modules stays locked in a child that is forked while another
// thread holds it, and the child can then load nothing. So a fork waits for this.
inline std::mutex visiting_modules;

class session_claim {
 public:
  // Fails with `device_or_resource_busy` while another has it.
  static result<session_claim> take() {
    if (!claim_slot()) {
      return make_error(std::errc::device_or_resource_busy, "start the profiler",
                        "another profiler is running in this process",
                        "Stop that one first; it records the scopes of every module");
    }
    session_claim claim{this_module};
    if (module_recorder == nullptr && !set_up_module()) {
      return errno_error(ENOMEM, "start the profiler", "Free some memory");
    }
    claim.recorder_ = module_recorder;
    if (const int failure = module_recorder->prepare(); failure != 0) {
      return errno_error(failure, "start the profiler", "Free one of the process's pthread keys");
    }
    return claim;
  }

  session_claim(session_claim&& other) noexcept
      : slot_{std::exchange(other.slot_, nullptr)}, recorder_{other.recorder_} {}
  session_claim& operator=(session_claim&&) = delete;
  ~session_claim() {
    if (slot_ == nullptr) return;
    if (recorder_ != nullptr) {
      close();
      recorder_->release_memory();
    }
    __atomic_store_n(&slot_->claimed, 0, __ATOMIC_RELEASE);
  }

  recorder& events() const noexcept { return *recorder_; }

  // Scopes everywhere start recording.
  void open(const profiler_options& options, std::shared_ptr<session_memory> memory,
            std::shared_ptr<flight_memory> journal) {
    const std::uint32_t number = __atomic_load_n(&slot_->last_session, __ATOMIC_RELAXED);
    const std::uint64_t state = session_state::running | std::uint64_t{number} << 32;
    recorder_->open(state, options, std::move(memory), std::move(journal));
    publish_state(state);
  }

  void close() noexcept {
    recorder_->close();
    publish_state(session_state::idle);
  }

  // Whether any module has it.
  static bool is_taken() noexcept {
    bool taken = __atomic_load_n(&this_module.claimed, __ATOMIC_ACQUIRE) != 0;
    for_each_slot([&](const module_slot& slot, const char* /*path*/) {
      taken |= __atomic_load_n(&slot.claimed, __ATOMIC_ACQUIRE) != 0;
    });
    return taken;
  }

  // From now on, `dlclose` leaves this module loaded.
  static void pin_module() noexcept {
    const char* path = "";
    for_each_slot([&](const module_slot& slot, const char* its_path) {
      if (&slot == &this_module) path = its_path;
    });
    if (path[0] != '\0') ::dlopen(path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  }

  // Runs `action` while no other thread can look at the modules, or load one.
  template <class Action>
  static void with_modules_locked(Action action) noexcept {
    const auto once = [](const elf::loaded_module* /*first*/, std::size_t /*size*/, void* context) {
      (*static_cast<Action*>(context))();
      return 1;
    };
    const std::lock_guard no_fork{visiting_modules};
    elf::for_each_module(once, &action);
  }

 private:
  explicit session_claim(module_slot& slot) noexcept : slot_{&slot} {}

  static bool claim_slot() noexcept {
    bool taken = false;
    std::uint32_t last_session = 0;
    with_modules_locked([&] {
      const auto inspect = [&](module_slot& slot, const char* /*path*/) {
        taken |= __atomic_load_n(&slot.claimed, __ATOMIC_ACQUIRE) != 0;
        last_session =
            std::max(last_session, __atomic_load_n(&slot.last_session, __ATOMIC_RELAXED));
      };
      for_each_slot(inspect);
      inspect(this_module, "");
      if (taken) return;
      __atomic_store_n(&this_module.last_session, last_session + 1, __ATOMIC_RELAXED);
      __atomic_store_n(&this_module.claimed, 1, __ATOMIC_RELEASE);
    });
    return !taken;
  }

  // The recorder's code runs at thread exit and at forks from now on, so its module must stay.
  static bool set_up_module() {
    pin_module();
    module_recorder = new recorder{entry::table()};
    const auto before = [] {
      visiting_modules.lock();
      module_recorder->before_fork();
    };
    const auto in_parent = [] {
      module_recorder->after_fork(/*in_child=*/false);
      visiting_modules.unlock();
    };
    const auto in_child = [] {
      module_recorder->after_fork(/*in_child=*/true);
      __atomic_store_n(&this_module.claimed, 0, __ATOMIC_RELEASE);
      visiting_modules.unlock();
    };
    if (pthread_atfork(before, in_parent, in_child) == 0) return true;
    delete std::exchange(module_recorder, nullptr);
    return false;
  }

  void publish_state(std::uint64_t state) const noexcept {
    const auto tell = [&](module_slot& slot, const char* /*path*/) {
      __atomic_store_n(&slot.recorder, static_cast<recorder_table*>(recorder_), __ATOMIC_RELEASE);
      __atomic_store_n(&slot.state, state, __ATOMIC_RELEASE);
    };
    tell(*slot_, "");  // Even if its note has been stripped.
    with_modules_locked([&] { for_each_slot(tell); });
  }

  module_slot* slot_;
  recorder* recorder_ = nullptr;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
