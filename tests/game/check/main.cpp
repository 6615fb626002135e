// gputap-test-gpu: runs the test game under `gputap record` in each shape, and scores the verdicts.
#include <future>
#include <iostream>

#include "ordinary_user.hpp"
#include "tables.hpp"

namespace game::check {
namespace {

constexpr const char* usage = R"(Usage: gputap-test-gpu [OPTIONS]
It needs gputap, game-gl, game-gl-fp and game-vulkan in its own folder, and ../lib and ../share.
  --seed N       decides the hitches, and each shape's steady state (1)
  --hitches N    plant at least this many in all (288)
  --api NAME     only gl, or only vulkan
  --shape NAME   only fence-1, fence-2, fence-3, poll, finish, swap, render-thread, present-thread,
                 workers or passes
  --keep FOLDER  leave the captures and the game's logs there
  --rights NAME  ordinary: forbid perf, and do not record as root; or mine: change nothing (ordinary)
Each cause or culprit that is not right gets a line on standard error. The exit status is 1 if under
95% of either are right or over 1% wrong, if under 95% of heavier passes are named, or if a pass's
time or statistics differ from the game's. It is 2 if a run failed or nothing was judged.
)";

constexpr std::array api_names{"gl", "vulkan"};
constexpr std::array rights_names{"ordinary", "mine"};

struct request {
  std::uint32_t seed = 1, hitches = 288;
  std::string api, shape_name, keep;
  bool is_ordinary = true;
};

request parse_request(std::span<char* const> words) {
  request asked;
  for (std::size_t i = 0; i < words.size(); i += 2) {
    const argument given{words[i], i + 1 < words.size() ? words[i + 1] : ""};
    if (given.flag == "--seed") {
      asked.seed = given.number(0, 1'000'000);
    } else if (given.flag == "--hitches") {
      asked.hitches = given.number(1, 1'000);
    } else if (given.flag == "--api") {
      asked.api = api_names[given.choice<std::size_t>(api_names)];
    } else if (given.flag == "--shape") {
      asked.shape_name = given.text();
      if (asked.shape_name != passes_shape.name &&
          std::ranges::count(shapes, asked.shape_name, &shape::name) == 0) {
        throw std::invalid_argument{"there is no shape " + asked.shape_name};
      }
    } else if (given.flag == "--keep") {
      asked.keep = given.text();
    } else if (given.flag == "--rights") {
      asked.is_ordinary = given.choice<std::size_t>(rights_names) == 0;
    } else {
      throw std::invalid_argument{"there is no option " + given.flag};
    }
  }
  return asked;
}

class checker {
 public:
  explicit checker(request asked) : asked_{std::move(asked)} {
    if (!asked_.keep.empty()) std::filesystem::create_directories(asked_.keep);
    folder_ = std::filesystem::temp_directory_path() / "gputap-test-gpu-XXXXXX";
    if (mkdtemp(folder_.data()) == nullptr) {
      throw std::system_error{errno, std::generic_category(), "make " + folder_};
    }
  }
  checker(const checker&) = delete;
  checker& operator=(const checker&) = delete;
  ~checker() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  int check() {
    run_all();
    found_.print(std::cout, asked_.seed);
    if (!asked_.keep.empty()) keep_files();
    if (has_failed_ || !found_.has_judged()) return 2;
    return found_.meets_targets() ? 0 : 1;
  }

 private:
  void run_all() {
    std::optional<ordinary_user> user;
    std::string rights = "with its own rights";
    if (asked_.is_ordinary) {
      rights = forbid_perf() ? "with perf_event_open forbidden by a seccomp filter"
                             : "with perf_event_open left as it was, since seccomp failed";
      const std::string& why_root = user.emplace(bin_ / "gputap", folder_).why_root();
      if (!why_root.empty()) rights += ". It stays root, since " + why_root;
    }
    std::cout << "Recorded as user " << geteuid() << ", " << rights << ".\n\n" << std::flush;
    const std::vector<variant> runnable = runnable_among(hitch_variants());
    for (const variant& one : runnable) {
      const std::size_t hitches = (asked_.hitches + runnable.size() - 1) / runnable.size();
      attempt(one.name, [&] { judge_variant(one, hitches); });
    }
    for (const variant& one : runnable_among(pass_variants())) {
      attempt(one.name, [&] { judge_passes(one); });
    }
    if (!runnable.empty() && !ask_nvidia_smi().empty()) {
      attempt("counters", [&] { compare_with_vendor(runnable.front()); });
    }
  }

  // They are copied, since the user who recorded them may be unable to write there.
  void keep_files() const {
    for (const auto& entry : std::filesystem::directory_iterator{folder_}) {
      const std::filesystem::path& file = entry.path();
      if (entry.is_symlink() || (file.extension() != ".gputap" && file.extension() != ".jsonl"))
        continue;
      std::filesystem::copy_file(file, asked_.keep / file.filename(),
                                 std::filesystem::copy_options::overwrite_existing);
    }
  }

  struct variant {
    std::string name, shape_name;
    std::vector<std::string> command;
    std::uint32_t index = 0;  // Among all, so that a seed means the same whichever others run.
  };

  std::vector<variant> hitch_variants() const {
    std::vector<variant> all;
    for (const std::string api : api_names) {
      for (const shape& one : shapes) {
        // Two runs have frame pointers, one of them with a second thread.
        const bool has_pointers = api == "gl" && (one.name == "fence-2" || one.name == "workers");
        const std::string program = "game-" + api + (has_pointers ? "-fp" : "");
        all.push_back({api + "-" + one.name, one.name,
                       std::vector<std::string>{bin_ / program} + one.flags,
                       static_cast<std::uint32_t>(all.size())});
      }
    }
    return all;
  }

  // Where Mesa's GL draws in software, these use softpipe, whose timestamps need no flush.
  std::vector<variant> pass_variants() const {
    std::vector<variant> all;
    for (const std::string api : api_names) {
      std::vector<std::string> command{bin_ / ("game-" + api)};
      if (api == "gl" && std::getenv("GALLIUM_DRIVER") == nullptr) {
        command.insert(command.begin(), {"env", "GALLIUM_DRIVER=softpipe"});
      }
      all.push_back({api + "-" + passes_shape.name, passes_shape.name, command + passes_shape.flags,
                     static_cast<std::uint32_t>(api_names.size() * shapes.size() + all.size())});
    }
    return all;
  }

  // Of those that were asked for.
  std::vector<variant> runnable_among(const std::vector<variant>& all) {
    std::vector<variant> runnable;
    for (const variant& next : all) {
      if (!next.name.starts_with(asked_.api)) continue;
      if (!asked_.shape_name.empty() && asked_.shape_name != next.shape_name) continue;
      const finished probe = run_program(next.command + std::vector<std::string>{"--probe"});
      if (probe.status == 0) {
        runnable.push_back(next);
        continue;
      }
      // The reason comes after anything that a driver printed.
      const bool is_expected =
          probe.status == cannot_run_status || probe.status == not_started_status;
      found_.add_not_run(next.name, is_expected ? probe.err.substr(probe.err.rfind('\n') + 1)
                                                : "the game failed: " + probe.err);
      has_failed_ |= !is_expected;
    }
    return runnable;
  }

  void attempt(const std::string& name, const std::function<void()>& step) {
    std::cerr << "running " << name << '\n';
    try {
      step();
    } catch (const std::exception& error) {
      found_.add_not_run(name, error.what());
      has_failed_ = true;
    }
  }

  trial play(const variant& one, std::size_t hitches, const char* steady) const {
    const std::vector<std::string> flags{"--seed",    std::to_string(asked_.seed * 100 + one.index),
                                         "--hitches", std::to_string(hitches),
                                         "--steady",  steady};
    trial ran{bin_ / "gputap", one.command + flags, folder_ + "/" + one.name};
    for (const judged_hitch& hitch : ran.hitches) print_faults(one.name, hitch);
    return ran;
  }

  void judge_variant(const variant& one, std::size_t hitches) {
    // The second API starts one further on, so that a shape gets two steady states.
    const std::size_t turn = asked_.seed + one.index + one.index / shapes.size();
    found_.add(one.shape_name, play(one, hitches, steady_names[turn % steady_names.size()]));
  }

  // A GPU-bound game has its longest passes, and the least idle time between timestamps.
  void judge_passes(const variant& one) {
    const trial ran = play(one, std::min(asked_.hitches, 12U), "gpu");
    found_.add(ran, compare_passes(ran.run, ran.passes,
                                   read_passes(folder_ + "/" + one.name + ".gputap")));
  }

  void print_faults(const std::string& run, const judged_hitch& hitch) const {
    const auto print = [&](const char* key, score outcome, const char* undecided) {
      if (outcome == score::right || outcome == score::left_out) return;
      const auto text = [&](const char* name) { return hitch.truth.at(name).get<std::string>(); };
      std::cerr << "  seed " << asked_.seed << ", " << run << ", gputap's frame "
                << hitch.truth.at("slow_frame").get<int>() - 1 << ": " << text("cause") << " of "
                << hitch.truth.at("size_ns").get<int>() / 1'000'000 << " ms at " << text("spot")
                << " on " << text("thread") << " (" << hitch.truth.at("tid") << "): " << key << ' '
                << (outcome == score::wrong ? "wrong" : undecided) << ": "
                << stated(hitch.verdict, key)
                << (stated(hitch.verdict, "slow") == false ? ", and not called slow\n" : "\n");
    };
    print("cause", hitch.outcome, "inconclusive");
    print("culprit", hitch.culprit.outcome, "unnamed");
    print("culprit", hitch.pass, "unnamed");
  }

  // This has a run of its own, since asking nvidia-smi would disturb the hitches.
  void compare_with_vendor(const variant& one) {
    const std::vector<std::string> flags{"--steady", "gpu", "--hitches", "0", "--frames", "1500"};
    std::future<trial> running = std::async(std::launch::async, [&] {
      return trial{bin_ / "gputap", one.command + flags, folder_ + "/counters"};
    });
    std::string lines;
    while (running.wait_for(std::chrono::milliseconds{200}) == std::future_status::timeout) {
      lines.append(ask_nvidia_smi()).append("\n");
    }
    found_.add(compare_counters(running.get().report, lines));
  }

  request asked_;
  std::filesystem::path bin_ = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  std::string folder_;
  tables found_;
  bool has_failed_ = false;
};

}  // namespace
}  // namespace game::check

int main(int argc, char** argv) {
  try {
    if (argc == 2 && std::string_view{argv[1]} == "--help") {
      std::cout << game::check::usage;
      return 0;
    }
    return game::check::checker{game::check::parse_request({argv + 1, argv + argc})}.check();
  } catch (const std::invalid_argument& error) {
    std::cerr << "gputap-test-gpu: " << error.what() << '\n' << game::check::usage;
  } catch (const std::exception& error) {
    std::cerr << "gputap-test-gpu: " << error.what() << '\n';
  }
  return 2;
}
