#include "process_stacks.hpp"

#include "../../symbols/symbols.hpp"
#include "module_owner.hpp"

#include <stacks/system_calls.hpp>

namespace gputap::command {
namespace {

using detail::sample_kind;
using detail::stack_sample;
using stacks::slot_state;

// These bound the memory. They hold about a million samples.
constexpr std::size_t sample_block_bytes = std::size_t{64} << 10;
constexpr std::size_t most_sample_blocks = 1024;

symbol_search quick_search() { return {.wants_system_lines = false}; }

// Gives the numbers of a few of `all`, in the order in which they are first asked for.
template <class Record>
class renumbering {
 public:
  explicit renumbering(std::vector<Record>& kept) : kept_{kept} {}

  template <class Make>
  std::uint32_t operator()(std::uint32_t old, Make make) {
    if (const auto found = numbers_.find(old); found != numbers_.end()) return found->second;
    kept_.push_back(make());
    return numbers_[old] = static_cast<std::uint32_t>(kept_.size() - 1);
  }

 private:
  std::vector<Record>& kept_;
  std::unordered_map<std::uint32_t, std::uint32_t> numbers_;
};

}  // namespace

std::unique_ptr<process_stacks> process_stacks::open(const std::string& path, module_files& files) {
  const detail::descriptor file{linux_kernel{}, linux_kernel::open(path.c_str(), O_RDWR)};
  struct stat64 status{};
  if (!file || ::fstat64(file.get(), &status) != 0 || status.st_size != sizeof(stacks::exchange))
    return nullptr;
  detail::mapping memory{sizeof(stacks::exchange), file.get(), 0};
  if (!memory || reinterpret_cast<stacks::exchange*>(memory.data())->pid == 0) return nullptr;
  return std::unique_ptr<process_stacks>{new process_stacks{std::move(memory), files}};
}

process_stacks::process_stacks(detail::mapping memory, module_files& files)
    : memory_{std::move(memory)},
      files_{files},
      pid_{shared().pid},
      started_ns_{shared().started_ns} {}

void process_stacks::take_wanted_samples() {
  if (memory_) take_samples({slot_state::wanted}, /*was_asked_for=*/true);
}

void process_stacks::take_all_samples() {
  if (!memory_) return;
  take_samples({slot_state::wanted, slot_state::pinned}, /*was_asked_for=*/true);
  take_samples({slot_state::ready}, /*was_asked_for=*/false);
  module_of_range_.clear();
  for (known_module& module : modules_) module.table = nullptr;
  memory_ = {};
}

void process_stacks::take_samples(std::initializer_list<slot_state> states, bool was_asked_for) {
  bool has_checked_files = false;
  for (stacks::slot& slot : shared().slots) {
    const slot_state state = slot.state;
    if (std::ranges::count(states, state) == 0 || !slot.change(state, slot_state::held)) continue;
    if (!std::exchange(has_checked_files, true)) {
      for (known_module& module : modules_) {
        if (module.table != nullptr && !module.file->is_unchanged()) module.table = nullptr;
      }
    }
    // The app can write anything here, so sizes are checked on a copy.
    const stacks::raw_sample raw = slot.sample;
    const std::size_t size = std::min<std::size_t>(raw.stack_bytes, stacks::copied_stack_bytes);
    const stack_sample sample = unwind_sample(raw, {shared().stack_of(slot), size});
    slot.state = slot_state::free;
    if (sample.begin_ns > sample.end_ns) continue;
    latest_ns_ = std::max(latest_ns_, sample.end_ns);
    if (!was_asked_for) {
      unasked_samples_ += detail::encode_record(sample);
      continue;
    }
    if (samples_.empty() || samples_.back().samples.size() >= sample_block_bytes)
      samples_.emplace_back();
    samples_.back().samples += detail::encode_record(sample);
    samples_.back().latest_ns = std::max(samples_.back().latest_ns, sample.end_ns);
  }
  for (; samples_.size() > most_sample_blocks; samples_.pop_front())
    dropped_until_ns_ = std::max(dropped_until_ns_, samples_.front().latest_ns);
}

stack_sample process_stacks::unwind_sample(const stacks::raw_sample& raw,
                                           std::span<const std::byte> memory) {
  const bool is_asleep = raw.kind == sample_kind::asleep;
  const std::uint64_t taken_ns = is_asleep ? raw.begin_ns : raw.end_ns;
  const auto lookup = [&](std::uint64_t address) { return find(address, taken_ns); };
  unwound_stack unwound = unwind(raw.at, !is_asleep, memory, lookup);
  if (unwound.frames.empty()) {
    const std::string_view file = raw.code_file.view();
    if (file.empty()) {
      unwound =
          unwind_callers(raw.at.sp, shared().word_bytes == 4, memory, lookup,
                         [&](const unwound_stack& callers) { return is_call_of_driver(callers); });
    }
    unwound.frames.insert(unwound.frames.begin(),
                          {module_named(file), file.empty() ? 0 : raw.at.pc - raw.code_begin});
  }
  std::vector<std::uint32_t> places;
  for (const code_address& in : unwound.frames) {
    if (!modules_[in.module].is_gputaps) places.push_back(place_for(in));
  }
  const auto [known, is_new] = stack_numbers_.try_emplace(places, stacks_.size());
  if (is_new) stacks_.push_back({std::move(places), unwound.is_whole});
  return {raw.tid,
          std::string{raw.thread.view()},
          raw.kind,
          raw.begin_ns,
          raw.end_ns,
          known->second,
          std::string{raw.call.view()},
          std::string{raw.activity.view()},
          without_home(raw.path.view()),
          raw.holder};
}

// A software renderer runs its shaders on the app's thread. Its own frames are deep enough that a
// stale one among them changes nothing about the app's.
bool process_stacks::is_call_of_driver(const unwound_stack& callers) const {
  constexpr std::size_t fewest_frames = 8;
  const auto belongs_to = [&](detail::module_owner owner) {
    return
        [this, owner](const code_address& in) { return modules_[in.module].record.owner == owner; };
  };
  return (callers.is_whole || callers.frames.size() >= fewest_frames) &&
         belongs_to(detail::module_owner::driver)(callers.frames.front()) &&
         std::ranges::any_of(callers.frames, belongs_to(detail::module_owner::app));
}

std::optional<code_address> process_stacks::find(std::uint64_t address, std::uint64_t time_ns) {
  const std::size_t count = std::min<std::size_t>(shared().module_count, stacks::most_modules);
  for (const stacks::loaded_range& range : std::span{shared().modules}.first(count)) {
    if (address < range.begin || address >= range.end || time_ns < range.since_ns) continue;
    const std::uint32_t number = module_for(range);
    known_module& module = modules_[number];
    // Just before a crash, the app may have replaced a library of its own unseen.
    const bool stays =
        !range.is_gone && (range.is_permanent || module.record.owner != detail::module_owner::app);
    if (time_ns <= range.until_ns || stays)
      return code_address{number, address - range.bias, module.table.get()};
  }
  return std::nullopt;
}

std::uint32_t process_stacks::module_for(const stacks::loaded_range& range) {
  const auto [known, is_new] = module_of_range_.try_emplace(&range, modules_.size());
  if (!is_new) return known->second;
  const std::string path{range.path.view()};
  known_module& module = modules_.emplace_back();
  module.record = {without_home(path), std::string{range.build_id.view()},
                   owner_of(path, shared().modules.front().path.view())};
  module.is_gputaps = is_gputaps_module(path);
  module.file = files_.open(path, module.record.build_id);
  if (module.file == nullptr && path == vdso_path) module.file = open_vdso(module.record.build_id);
  // In a container, such as Steam's, the path means something else.
  if (module.file == nullptr && !module.record.build_id.empty() && path.starts_with('/')) {
    module.file = files_.open(detail::concat("/proc/", std::to_string(pid_), "/root", path),
                              module.record.build_id);
  }
  // With no build id, a file that is newer than the listing may not be the one that was loaded.
  if (module.file != nullptr && module.record.build_id.empty() && path != vdso_path &&
      module.file->changed_unix_ns() >= range.listed_unix_ns)
    module.file = nullptr;
  if (module.file != nullptr) module.table = std::make_unique<unwind_table>(*module.file);
  return known->second;
}

// From the process's own copy.
std::shared_ptr<const module_file> process_stacks::open_vdso(const std::string& build_id) {
  const detail::descriptor copy{linux_kernel{}, ::memfd_create("vdso", MFD_CLOEXEC)};
  if (!copy) return nullptr;
  linux_kernel::write(copy.get(), shared().vdso.data(), shared().vdso.size());
  return files_.open("/proc/self/fd/" + std::to_string(copy.get()), build_id);
}

// For code in no ELF file. The name may be empty.
std::uint32_t process_stacks::module_named(std::string_view name) {
  const auto found = std::ranges::find_if(modules_, [&](const known_module& one) {
    return one.record.owner == detail::module_owner::nobody && one.record.path == name;
  });
  const auto number = static_cast<std::uint32_t>(found - modules_.begin());
  if (found == modules_.end()) modules_.push_back({{std::string{name}}});
  return number;
}

std::uint32_t process_stacks::place_for(const code_address& in) {
  const auto [known, is_new] = place_numbers_.try_emplace({in.module, in.address}, places_.size());
  if (is_new) {
    const auto function = in.table == nullptr ? std::nullopt : in.table->function_at(in.address);
    places_.push_back({in.module, in.address, function.value_or(in.address)});
  }
  return known->second;
}

bool process_stacks::has_samples_in(const capture_window& window) const {
  return started_ns_ <= window.end_ns && latest_ns_ >= window.begin_ns;
}

template <class Visit>
void process_stacks::for_each_sample(const capture_window& window, Visit visit) const {
  // After a crash, the last samples are later than the last event.
  const std::uint64_t end_ns = window.ends_suddenly ? UINT64_MAX : window.end_ns;
  const auto visit_if_inside = [&](const stack_sample& one) {
    if (one.end_ns >= window.begin_ns && one.begin_ns <= end_ns) visit(one);
    return true;
  };
  for (const sample_block& block : samples_) {
    if (block.latest_ns >= window.begin_ns)
      detail::decode_records<stack_sample>(block.samples, visit_if_inside);
  }
  if (window.ends_suddenly) detail::decode_records<stack_sample>(unasked_samples_, visit_if_inside);
}

// The numbers of those that the windows' samples use, and that lie in a file.
std::map<std::uint32_t, std::set<std::uint32_t>> process_stacks::places_by_module(
    std::span<const capture_window> windows) const {
  std::set<std::uint32_t> used;
  for (const capture_window& window : windows)
    for_each_sample(window, [&](const stack_sample& one) { used.insert(one.stack); });
  std::map<std::uint32_t, std::set<std::uint32_t>> by_module;
  for (const std::uint32_t stack : used) {
    for (const std::uint32_t place : stacks_[stack].places) {
      const std::uint32_t module = places_[place].module;
      if (modules_[module].record.owner != detail::module_owner::nobody)
        by_module[module].insert(place);
    }
  }
  return by_module;
}

void process_stacks::name_places_in(std::span<const capture_window> windows) {
  for (const auto& [module, numbers] : places_by_module(windows)) {
    std::vector<detail::code_place*> places;
    for (const std::uint32_t number : numbers) places.push_back(&places_[number]);
    name_places(modules_[module].record, modules_[module].file.get(), places, quick_search());
  }
}

// Nearly every hitch has new places in the driver, whose debug file is slow to decompress. A
// culprit gives no line there, so the name of a function that has been seen before will do.
std::vector<places_to_name> process_stacks::new_places_in(const capture_window& window) {
  std::vector<places_to_name> all;
  for (const auto& [module, numbers] : places_by_module({&window, 1})) {
    places_to_name part{modules_[module].record};
    for (const std::uint32_t number : numbers) {
      if (!places_given_.insert(number).second) continue;
      detail::code_place& place = places_[number];
      const auto known = library_functions_.find({module, place.function_address});
      if (known == library_functions_.end()) {
        part.places[number] = place;
      } else if (!known->second.empty()) {
        place.locations = {{known->second}};
      }
    }
    if (const module_file* const file = modules_[module].file.get()) {
      part.path = file->path();
      part.changed_unix_ns = file->changed_unix_ns();
    }
    if (!part.places.empty()) all.push_back(std::move(part));
  }
  return all;
}

// It opens the file anew, since the unwinder may be using libelf's handle on the open one.
void places_to_name::name() {
  std::unique_ptr<module_file> file =
      path.empty() ? nullptr : module_file::open(path, module.build_id);
  if (file != nullptr && module.build_id.empty() && file->changed_unix_ns() != changed_unix_ns)
    file = nullptr;
  std::vector<detail::code_place*> all;
  all.reserve(places.size());
  for (auto& [number, place] : places) all.push_back(&place);
  name_places(module, file.get(), all, quick_search());
}

void process_stacks::take_names(const places_to_name& named) {
  for (const auto& [number, place] : named.places) {
    places_[number].locations = place.locations;
    if (named.module.owner == detail::module_owner::app) continue;
    library_functions_[{place.module, place.function_address}] =
        place.locations.empty() ? "" : place.locations.back().function;
  }
}

// A running thread's sample comes once the call has returned, so only the C library's function
// tells which it was.
void process_stacks::name_system_call(stack_sample& sample) const {
  constexpr std::size_t most_wrappers = 3;
  const std::string target = std::exchange(sample.path, {});
  const std::span all{stacks_[sample.stack].places};
  for (const std::uint32_t number : all.first(std::min(all.size(), most_wrappers))) {
    const detail::code_place& place = places_[number];
    if (modules_[place.module].record.path == vdso_path) continue;  // A 32-bit call is made there.
    if (!modules_[place.module].record.name().starts_with("libc.so")) return;
    const stacks::system_call* const call =
        place.locations.empty() ? nullptr
                                : stacks::system_call_made_by(place.locations.back().function);
    if (call == nullptr) continue;
    const bool has_target = call->subject == stacks::call_subject::descriptor;
    sample.call = call->name;
    sample.activity = activity_on(*call, has_target ? target : "");
    if (has_target && (target.starts_with('/') || target.starts_with('~'))) sample.path = target;
    return;
  }
}

stack_records process_stacks::records_in(const capture_window& window) const {
  stack_records out;
  out.lacks_oldest = dropped_until_ns_ >= window.begin_ns;
  renumbering module_number{out.modules};
  renumbering place_number{out.places};
  renumbering stack_number{out.stacks};
  const auto copy_place = [&](std::uint32_t old) {
    detail::code_place place = places_[old];
    place.module = module_number(place.module, [&] { return modules_[place.module].record; });
    return place;
  };
  for_each_sample(window, [&](stack_sample sample) {
    if (sample.kind == sample_kind::running) name_system_call(sample);
    sample.stack = stack_number(sample.stack, [&] {
      detail::call_stack stack = stacks_[sample.stack];
      for (std::uint32_t& place : stack.places)
        place = place_number(place, [&] { return copy_place(place); });
      return stack;
    });
    out.samples += detail::encode_record(sample);
  });
  return out;
}

std::vector<stack_records> process_stacks::records_for(std::span<const capture_window> windows) {
  name_places_in(windows);
  std::vector<stack_records> all;
  for (const capture_window& window : windows) all.push_back(records_in(window));
  return all;
}

}  // namespace gputap::command
