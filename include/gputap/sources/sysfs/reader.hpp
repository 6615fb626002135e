// Reads one device's sensor files.
#pragma once

#include <gputap/os/snapshot_kernel.hpp>
#include <gputap/sources/budget/paced_read.hpp>
#include <gputap/sources/sysfs/catalog.hpp>
#include <gputap/sources/sysfs/energy_check.hpp>
#include <gputap/sources/sysfs/gpu_metrics.hpp>
#include <gputap/sources/sysfs/polling.hpp>
#include <gputap/sources/sysfs/sleep.hpp>

namespace gputap::inline v2::detail {

// A file that is opened on first use and kept open, unless it is part of a snapshot.
template <kernel_policy Kernel>
class attribute_file {
 public:
  attribute_file(const Kernel& kernel, std::string path)
      : path_{std::move(path)}, fd_{kernel, -EBADF} {}

  // 0 or an errno. sysfs gives a whole attribute, of at most a page, in one call.
  int refresh(const Kernel& kernel) {
    text_.clear();
    if (!fd_ || is_replay(kernel)) fd_ = {kernel, kernel.open(path_.c_str(), O_RDONLY)};
    if (!fd_) return fd_.error_number();
    std::array<char, 4097> buffer;
    long count = -EINTR;
    for (int attempt = 0; attempt < 100 && count == -EINTR; ++attempt) {
      count = kernel.pread(fd_.get(), buffer.data(), buffer.size(), 0);
    }
    if (count == -ENODEV) fd_.close();
    if (count < 0) return static_cast<int>(-count);
    if (static_cast<std::size_t>(count) == buffer.size()) return EFBIG;
    text_.assign(buffer.data(), static_cast<std::size_t>(count));
    return 0;
  }

  // In place of `refresh`, where the text is known.
  void assume(std::string_view text) { text_ = text; }

  const std::string& path() const noexcept { return path_; }
  std::string_view text() const noexcept { return text_; }

 private:
  std::string path_;
  descriptor<Kernel> fd_;
  std::string text_;
};

// The file's number, or the one that ends the named row. A line with no end may have been cut.
inline std::optional<std::uint64_t> parse_sensor(std::string_view text, std::string_view row) {
  if (!text.ends_with('\n')) return std::nullopt;
  if (row.empty()) return parse_number<std::uint64_t>(text);
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (take_until(line, '\t') == row && std::ranges::count(line, '\t') == 2) {
      return parse_number<std::uint64_t>(line.substr(line.rfind('\t')));
    }
  }
  return std::nullopt;
}

template <kernel_policy Kernel>
class sensor_reader {
 public:
  sensor_reader(const Kernel& kernel, device_sensors listed)
      : listed_{std::move(listed)},
        status_{kernel, listed_.power_folder + "/runtime_status"},
        guard_{listed_.device, listed_.power_folder} {
    for (const sensor_file& file : listed_.files) {
      files_.push_back(
          {{kernel, file.path}, paced_read{file.path}, file.summary.value_or(files_.size())});
    }
  }

  // Delivers that sensor at that position of the span.
  void enable(std::size_t index, std::size_t position) {
    enabled_.push_back({index, position});
    for (const std::size_t file : listed_.sensors[index].files) {
      files_[file].leader = files_[listed_.sensors[index].files[0]].leader;
      files_[files_[file].leader].wanted = true;
      guarded_ |= listed_.files[file].restarts_autosuspend && !listed_.power_folder.empty() &&
                  listed_.sensors[index].info.disturbs == disturbance::passive;
    }
  }

  void avoid_stalls() noexcept {
    for (open_file& each : files_) each.pace.avoid_stalls();
  }

  void join(const std::shared_ptr<read_budget>& budget, std::span<const counter_info> counters) {
    for (std::size_t i = 0; i < files_.size(); ++i) {
      std::vector<std::size_t> fed;
      for (const delivery& each : enabled_) {
        if (leader_of(each) == i) fed.push_back(each.position);
      }
      if (!fed.empty()) files_[i].pace.join(budget, counters, fed);
    }
  }

  void read(const Kernel& kernel, std::span<reading> out, read_failures& failures) {
    if (enabled_.empty()) return;
    // The device's state is looked at only if some file is due, and as part of that file's cost.
    std::optional<power_state> power;
    for (open_file& each : files_) each.fresh = false;
    for (std::size_t i = 0; i < files_.size(); ++i) {
      open_file& leader = files_[i];
      if (leader.leader != i || !is_needed(kernel, i)) continue;
      leader.outcome = leader.pace.attempt(kernel, [&] {
        if (!power) power = look_at_power(kernel, failures);
        for (std::size_t file = 0; file < files_.size(); ++file) {
          if (files_[file].leader == i) take(kernel, file, *power, failures);
        }
      });
      if (const std::optional<error>& stall = leader.pace.problem()) failures.add(*stall);
    }
    if (power && std::ranges::any_of(files_, shows_work)) guard_.saw_work(power->time_ns);
    for (delivery& each : enabled_) {
      const std::optional<std::size_t> leader = leader_of(each);
      const bool is_put_off = leader && files_[*leader].outcome == read_outcome::put_off;
      out[each.position] =
          is_put_off ? reading::later() : value_of(listed_.sensors[each.sensor], failures);
      if (out[each.position].quality != quality::unknown) {
        out[each.position].gap = std::exchange(each.interrupted, false);
        if (!is_plausible(kernel, each, out[each.position].value, failures))
          out[each.position].gap = true;
      }
    }
  }

 private:
  struct open_file {
    attribute_file<Kernel> file;
    paced_read pace;
    std::size_t
        leader;  // Files that are added together are read together, at the pace of this one.
    read_outcome outcome = read_outcome::made;
    bool wanted = false;
    bool fresh = false;
    bool showed_work = false;  // When it was last read.
  };
  struct power_state {
    std::uint64_t time_ns;
    bool awake;
    bool resting;
  };
  struct delivery {
    std::size_t sensor;
    std::size_t position;
    bool interrupted = false;  // The device went away, so its totals have started again.
    energy_check energy{};
  };

  // Empty for a ratio.
  std::optional<std::size_t> leader_of(const delivery& each) const {
    const std::vector<std::size_t>& files = listed_.sensors[each.sensor].files;
    return files.empty() ? std::nullopt : std::optional{files_[files[0]].leader};
  }

  bool is_guarded(const Kernel& kernel) const { return guarded_ && !is_replay(kernel); }
  bool is_needed(const Kernel& kernel, std::size_t file) const {
    return files_[file].wanted || (is_guarded(kernel) && listed_.files[file].shows_work);
  }
  static bool shows_work(const open_file& each) {
    return each.showed_work && each.outcome != read_outcome::resting;
  }

  power_state look_at_power(const Kernel& kernel, read_failures& failures) {
    const bool is_up = awake(kernel, failures);
    const std::uint64_t now_ns = kernel.now_ns();
    return {now_ns, is_up, is_up && is_guarded(kernel) && !guard_.allows_read(kernel, now_ns)};
  }

  void take(const Kernel& kernel, std::size_t file, power_state power, read_failures& failures) {
    const sensor_file& listed = listed_.files[file];
    open_file& each = files_[file];
    if (listed.summary && is_zero(files_[*listed.summary])) {
      each.file.assume("0\n");
      each.fresh = true;
      return;
    }
    each.fresh = power.awake && !(power.resting && listed.restarts_autosuspend) &&
                 refresh(kernel, each.file, failures);
    if (listed.is_gpu_metrics) take_metrics(each, power.time_ns, failures);
    each.showed_work =
        each.fresh && listed.shows_work && parse_sensor(each.file.text(), {}).value_or(0) != 0;
  }

  static bool is_zero(const open_file& each) {
    return each.fresh && parse_sensor(each.file.text(), {}) == 0U;
  }

  void take_metrics(const open_file& from, std::uint64_t now_ns, read_failures& failures) {
    if (from.fresh) {
      const result<amdgpu::gpu_metrics> metrics =
          amdgpu::parse_gpu_metrics(from.file.text(), from.file.path());
      if (metrics) return throttles_.add(*metrics, now_ns);
      failures.add(metrics.error());
    }
    throttles_ = {};
  }

  bool awake(const Kernel& kernel, read_failures& failures) {
    if (listed_.power_folder.empty()) return true;
    if (!refresh(kernel, status_, failures)) return false;
    if (!is_awake(status_.text())) guard_.saw_sleep();
    return is_awake(status_.text());
  }

  bool refresh(const Kernel& kernel, attribute_file<Kernel>& file, read_failures& failures) {
    const int failed = file.refresh(kernel);
    if (failed == 0) return true;
    // amdgpu's words for "asleep" and "resetting".
    if (listed_.device.driver == "amdgpu" && (failed == EPERM || failed == EBUSY)) return false;
    if (failed == ENODEV || failed == ENOENT) {
      for (delivery& each : enabled_) each.interrupted = true;
      failures.add(make_error(std::errc::no_such_device,
                              "read the sensors of " + listed_.device.name,
                              "the device is gone, or its driver was unbound",
                              "Enable the counters again once it is back"));
    } else {
      failures.add(errno_error(failed, "read " + file.path(),
                               failed == EACCES || failed == EPERM
                                   ? "Run as a user who may read it"
                                   : "Leave this counter out; the kernel's log may say more"));
    }
    return false;
  }

  // Whether the step that led to this value can be true.
  bool is_plausible(const Kernel& kernel, delivery& each, std::uint64_t value,
                    read_failures& failures) const {
    const sensor& wanted = listed_.sensors[each.sensor];
    if (!wanted.is_energy) return true;
    const energy_fault fault =
        each.energy.step(value, kernel.now_ns(), [&] { return critical_watts(kernel); });
    if (fault == energy_fault::too_fast) {
      failures.add(make_error(std::errc::result_out_of_range,
                              "read " + listed_.files[wanted.files[0]].path,
                              "it counts more energy than the card can draw",
                              "Update the kernel and the GPU's firmware"));
    }
    // An internal counter is one of two that give the power, and may stay at 0.
    return fault == energy_fault::none ||
           (fault == energy_fault::stays_at_zero && wanted.info.internal);
  }

  std::optional<double> critical_watts(const Kernel& kernel) const {
    std::uint64_t most = 0;
    for (const std::string& path : listed_.power_limits) {
      most = std::max(most, read_number<std::uint64_t>(kernel, path).value_or(0));
    }
    return most == 0 ? std::nullopt : std::optional{static_cast<double>(most) / 1e6};
  }

  reading value_of(const sensor& wanted, read_failures& failures) const {
    if (wanted.files.empty()) return {};
    std::uint64_t sum = 0;
    for (const std::size_t index : wanted.files) {
      if (!files_[index].fresh) return {};
      if (listed_.files[index].is_gpu_metrics) {
        const std::optional<bool> holds = throttles_.state()[wanted.reason];
        return holds ? reading{*holds ? 1U : 0U, quality::estimated} : reading{};
      }
      const attribute_file<Kernel>& file = files_[index].file;
      const std::optional<std::uint64_t> number = parse_sensor(file.text(), wanted.row);
      if (number && wanted.takes_largest) {
        sum = std::max(sum, *number);
      } else if (!number || __builtin_add_overflow(sum, *number, &sum)) {
        failures.add(make_error(std::errc::bad_message, "read " + file.path(),
                                "it does not hold a whole number in the counter's range",
                                "Leave this counter out, and report it with `gputap snapshot`"));
        return {};
      }
    }
    if (sum == 0 && wanted.zero_is_asleep) return {};
    const bool sampled = wanted.info.counting == counter_class::timer_sampled;
    return {sum, sampled ? quality::estimated : quality::exact};
  }

  device_sensors listed_;
  attribute_file<Kernel> status_;
  autosuspend_guard<Kernel> guard_;
  std::vector<open_file> files_;
  std::vector<delivery> enabled_;
  amdgpu::throttle_meter throttles_;
  bool guarded_ = false;
};

}  // namespace gputap::inline v2::detail
