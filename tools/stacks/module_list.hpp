// Keeps the exchange's list of the process's modules up to date. A library may be unloaded and
// another take its place, so each entry says for which times it is certain.
#pragma once

#include "exchange.hpp"
#include "stack_bounds.hpp"

#include <gputap/os/thread_reader.hpp>

#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>

#include <mutex>

namespace gputap::stacks {

// For the sampler's thread.
class module_list {
 public:
  module_list(exchange& shared, const detail::thread_reader& reader)
      : shared_{shared}, reader_{reader} {}

  // `now_ns` is a time before the call.
  void update(std::uint64_t now_ns) {
    const listing now = list();
    const std::uint64_t listed_ns = detail::monotonic_ns();
    if (!now.modules.empty()) replace(now, listed_ns);
    for (loaded_range& known : entries()) {
      if (!known.is_gone) known.until_ns = now_ns;
    }
    updated_ns_ = listed_ns;
  }

  // For code that the loader does not know of, such as Wine's, notes the file that is mapped there.
  void describe_foreign_code(raw_sample& sample, std::uint64_t now_ns) {
    const auto holds_it = [&](const loaded_range& one) {
      return !one.is_gone && address_range{one.begin, one.end}.holds(sample.at.pc);
    };
    if (std::ranges::any_of(entries(), holds_it)) return;
    const bool is_newer = map_ && sample.end_ns > mapped_ns_ && !map_->is_mapped(sample.at.pc);
    if (is_newer || now_ns > mapped_ns_ + oldest_map_ns) map_.reset();
    const auto [path, range] = map().file_at(sample.at.pc);
    // A library may have taken the place of whatever ran there.
    if (path.ends_with(".so") || path.find(".so.") != std::string_view::npos) return;
    sample.code_file.set(path.substr(path.rfind('/') + 1));
    sample.code_begin = range.begin;
  }

 private:
  static constexpr std::uint64_t oldest_map_ns = 2 * detail::ns_per_second;

  struct module {
    std::uint64_t bias = 0;
    address_range range{};
    std::string path{};
    std::string build_id{};
    bool is_program = false;
    bool is_permanent = false;

    bool looks_like(const loaded_range& known) const {
      return known.bias == bias && known.begin == range.begin && known.end == range.end &&
             known.build_id.view() == build_id;
    }
  };

  struct listing {
    unsigned long long loads = 0;
    unsigned long long unloads = 0;
    std::vector<module> modules{};  // Empty if nothing has changed.
  };

  std::span<loaded_range> entries() const { return {shared_.modules.data(), shared_.module_count}; }

  // Empty once files may not be opened.
  const memory_map& map() {
    if (map_) return *map_;
    mapped_ns_ = detail::monotonic_ns();
    return map_.emplace(reader_.may_read() ? memory_map::of_this_process() : memory_map{""});
  }

  // A child that was forked while this thread held the loader's lock could never load a library.
  static std::mutex& fork_lock() {
    static std::mutex mutex;
    static const int once =
        ::pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
    static_cast<void>(once);
    return mutex;
  }

  listing list() const {
    listing found{loads_, unloads_};
    const std::lock_guard lock{fork_lock()};
    ::dl_iterate_phdr(
        [](dl_phdr_info* info, std::size_t /*size*/, void* context) {
          listing& all = *static_cast<listing*>(context);
          if (all.modules.empty() && all.loads == info->dlpi_adds && all.unloads == info->dlpi_subs)
            return 1;
          all.loads = info->dlpi_adds;
          all.unloads = info->dlpi_subs;
          all.modules.push_back(describe(*info));
          // The loader lists itself after the program's own libraries, and before any later one.
          if (info->dlpi_addr == ::getauxval(AT_BASE)) {
            for (module& earlier : all.modules) earlier.is_permanent = true;
          }
          return 0;
        },
        &found);
    if (!found.modules.empty()) found.modules.front().is_program = true;
    return found;
  }

  static module describe(const dl_phdr_info& info) {
    module one{info.dlpi_addr, {UINT64_MAX, 0}, info.dlpi_name};
    for (const ElfW(Phdr) & segment : std::span{info.dlpi_phdr, info.dlpi_phnum}) {
      const std::uint64_t begin = info.dlpi_addr + segment.p_vaddr;
      if (segment.p_type == PT_NOTE && one.build_id.empty()) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        one.build_id = build_id_in({reinterpret_cast<const char*>(begin), segment.p_memsz});
      }
      if (segment.p_type != PT_LOAD) continue;
      one.range = {std::min(one.range.begin, begin),
                   std::max<std::uint64_t>(one.range.end, begin + segment.p_memsz)};
    }
    return one;
  }

  static std::string build_id_in(std::string_view notes) {
    const auto padded = [](std::size_t size) { return (size + 3) / 4 * 4; };
    std::string digits;
    for (ElfW(Nhdr) note{}; notes.size() >= sizeof note && digits.empty();) {
      notes.copy(reinterpret_cast<char*>(&note), sizeof note);
      const std::size_t contents = sizeof note + padded(note.n_namesz);
      if (contents + padded(note.n_descsz) > notes.size()) break;
      if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note).starts_with("GNU")) {
        for (const char byte : notes.substr(contents, note.n_descsz))
          digits += {"0123456789abcdef"[byte >> 4 & 15], "0123456789abcdef"[byte & 15]};
      }
      notes.remove_prefix(contents + padded(note.n_descsz));
    }
    return digits;
  }

  void replace(const listing& now, std::uint64_t now_ns) {
    // Before the map is read, and by the clock that stamps files.
    listed_unix_ns_ = detail::clock_ns(CLOCK_REALTIME_COARSE);
    map_.reset();
    std::vector<address_range> vacated;
    const auto vacate = [&](loaded_range& known) {
      known.is_gone = true;
      vacated.push_back({known.begin, known.end});
    };
    for (loaded_range& known : entries()) {
      const auto is_same = [&](const module& one) { return one.looks_like(known); };
      if (!known.is_gone && std::ranges::none_of(now.modules, is_same)) vacate(known);
    }
    // A module that came and went between two updates may have been anywhere.
    const std::uint64_t unloads = updated_ns_ == 0 ? 0 : now.unloads - unloads_;
    const std::uint64_t missed = unloads - std::min<std::uint64_t>(unloads, vacated.size());
    const bool missed_none = updated_ns_ != 0 && missed == 0;
    loads_ = now.loads;
    unloads_ = now.unloads;
    // One that looks the same may also have been unloaded, which puts it at the list's end. With a
    // build id, that matters only if another came and went too.
    std::uint64_t doubted = 0;
    for (auto one = now.modules.rbegin(); one != now.modules.rend() && doubted < missed; ++one) {
      const auto known = std::ranges::find_if(entries(), [&](const loaded_range& each) {
        return !each.is_gone && !each.is_permanent && one->looks_like(each);
      });
      if (known == entries().end()) continue;
      if (++doubted < missed || one->build_id.empty()) vacate(*known);
    }
    for (const module& one : now.modules) {
      const auto is_known = [&](const loaded_range& known) {
        return !known.is_gone && one.looks_like(known);
      };
      const auto overlaps = [&](const address_range& old) {
        return old.begin < one.range.end && one.range.begin < old.end;
      };
      if (std::ranges::any_of(entries(), is_known)) continue;
      add(one, missed_none && std::ranges::none_of(vacated, overlaps) ? updated_ns_ : now_ns);
    }
  }

  // The loader's path may be relative to a folder that the app has left, or lead to a newer file,
  // which only a build id would show. The kernel's is absolute, and says if the file was deleted.
  std::string path_of(const module& one) {
    if (one.range.holds(::getauxval(AT_SYSINFO_EHDR))) return "[vdso]";
    if (one.path.starts_with('/') && !one.build_id.empty()) return one.path;
    std::string found{map().file_at(one.range.begin).first};
    if (!one.is_program && list().unloads != unloads_) found.clear();  // It may be another's now.
    if (found.empty() && one.is_program) linux_kernel::readlink("/proc/thread-self/exe", found);
    return found.empty() ? one.path.substr(one.path.rfind('/') + 1) + " (unknown)" : found;
  }

  void add(const module& one, std::uint64_t since_ns) {
    if (shared_.module_count == most_modules) return;
    loaded_range& added = shared_.modules[shared_.module_count];
    added.bias = one.bias;
    added.begin = one.range.begin;
    added.end = one.range.end;
    added.since_ns = since_ns;
    added.listed_unix_ns = listed_unix_ns_;
    added.is_program = one.is_program;
    added.is_permanent = one.is_permanent || one.is_program;
    added.build_id.set(one.build_id);
    added.path.set(path_of(one));
    ++shared_.module_count;
  }

  exchange& shared_;
  const detail::thread_reader& reader_;
  unsigned long long loads_ = 0;
  unsigned long long unloads_ = 0;
  std::uint64_t updated_ns_ = 0;
  std::uint64_t listed_unix_ns_ = 0;
  std::optional<memory_map> map_;
  std::uint64_t mapped_ns_ = 0;
};

}  // namespace gputap::stacks
