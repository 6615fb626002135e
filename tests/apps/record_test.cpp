// gputap record on real apps, under Xvfb.
#include "recording.hpp"

namespace gputap::test {
namespace {

TEST_CASE_FIXTURE(recording, "glmark2 has the frames that it was told to draw, with GPU time") {
  for (const std::string program : {"glmark2", "glmark2-es2"}) {
    if (!can_run(program)) return;
    INFO(program);
    recorded got = record("-- " + program + " -s 64x64 -b clear:nframes=30 -b build:nframes=20");
    CHECK(got.frames() == 50);
    CHECK(got.scopes["present"] == 50);
    CHECK(reported_frames() == 50);
    CHECK(got.timed.size() >= 46);  // Each scene has a context, and leaves its last one or two.
    CHECK_CONTAINS(last.err, "gputap: wrote run.gputap: 50 frames (4");
    CHECK(!got.info.damage);
  }
}

TEST_CASE_FIXTURE(recording,
                  "waits and readbacks are scopes with their roles, and one poll is none") {
  if (!can_run()) return;
  for (const std::string api : {"glx", "egl"}) {
    INFO(api);
    recorded got = record("-- app " + api + " 5 waits");
    CHECK(got.scopes["glFinish"] == 6);  // The window's destructor makes one more.
    CHECK(got.scopes["glClientWaitSync"] == 5);
    CHECK(got.scopes["glReadPixels"] == 5);
    CHECK(got.roles.at("glFinish") == scope_role::gpu_wait);
    CHECK(got.roles.at("glClientWaitSync") == scope_role::gpu_wait);
    CHECK(got.roles.at("glReadPixels") == scope_role::readback);
  }
}

TEST_CASE_FIXTURE(recording, "a loop that polls a simulated slow GPU is a wait, with any call") {
  if (!can_run()) return;
  recorded got = record("-- app egl 1 polls", "LD_PRELOAD=$NEIGHBOR SLOW_GPU=1");
  for (const std::string call :
       {"glTestFenceNV", "glClientWaitSync", "eglClientWaitSyncKHR", "glGetSynciv",
        "eglGetSyncAttribKHR", "glGetQueryObjectiv", "glGetQueryObjectuiv"}) {
    INFO(call);
    REQUIRE(got.scopes[call] >= 1);
    CHECK(got.scopes[call] <= 10);  // Of 40 polls. A busy machine may cut the loop into parts.
    CHECK(got.roles.at(call) == scope_role::gpu_wait);
  }
}

TEST_CASE_FIXTURE(recording, "glxgears is recorded") {
  if (!can_run("glxgears")) return;
  recorded got = record("--frames 20 -- glxgears -geometry 64x64");
  CHECK(got.frames() == 20);
  CHECK(got.timed.contains(1));
}

TEST_CASE_FIXTURE(recording, "vkcube has the frames that it was told to draw, with GPU time") {
  if (!can_run("vkcube")) return;
  recorded got = record("-- vkcube --c 100");
  CHECK(got.frames() == 100);
  CHECK(got.scopes["present"] == 100);
  CHECK(std::ranges::includes(got.timed, frames_to(98)));
  CHECK(got.streams == std::map<std::string, int>{{"swapchain 1", 100}});
  CHECK(got.roles.at("present") == scope_role::present);
  CHECK(got.roles.at("acquire") == scope_role::present);
  CHECK(got.roles.at("wait for GPU") == scope_role::gpu_wait);
  CHECK(got.are_wrappers);
  CHECK_FALSE(got.may_hold_idle);
}

TEST_CASE_FIXTURE(recording, "after --delay, buffers that were recorded before it have passes") {
  if (!can_run("vkcube")) return;
  const std::uint64_t before_ns = detail::clock_ns(CLOCK_REALTIME);
  recorded got = record("--delay 1s --frames 20 -- vkcube");
  CHECK(got.info.started_unix_ns >= before_ns + 1'000'000'000);
  CHECK(got.frames() == 20);
  CHECK(std::ranges::includes(got.timed, frames_to(15)));
  CHECK_CONTAINS(run("gputap report run.gputap").out, "render pass 500x500");
}

TEST_CASE_FIXTURE(recording, "GL on Vulkan counts each frame once, and its GPU time too") {
  if (!can_run("vkcube") || !can_run()) return;
  recorded got = record("-- app glx 8", "GALLIUM_DRIVER=zink");
  CHECK(got.queues == std::set<std::string>{"GL"});
  CHECK(got.timed.contains(1));
  CHECK(got.in_software);
  CHECK(got.frames() == 8);
  CHECK(got.scopes["present"] == 8);
}

TEST_CASE_FIXTURE(recording, "the preload and the layer make one trace between them") {
  if (!can_run("vkcube") || !can_run()) return;
  CHECK(record("--one-shot 8 -- app glx 8", "GALLIUM_DRIVER=zink").traced ==
        std::multiset<std::uint64_t>{8});
}

TEST_CASE_FIXTURE(recording, "two windows are two streams, so they do not double the frame rate") {
  if (!can_run()) return;
  recorded got = record("-- app glx 5 windows");
  CHECK(got.streams == std::map<std::string, int>{{"window 1", 5}, {"window 2", 5}});
  CHECK(got.timed_on["GL"] == std::set<std::uint64_t>{1, 3, 5, 7});
  CHECK(got.timed_on["GL 2"] == std::set<std::uint64_t>{2, 4, 6, 8});
  CHECK(got.roles.at("present") == scope_role::present);
  CHECK(got.are_wrappers);
  CHECK(got.may_hold_idle);
  CHECK(reported_frames() == 5);
}

TEST_CASE_FIXTURE(recording, "a window that replaces another carries on its stream") {
  if (!can_run()) return;
  CHECK(record("-- app egl 8 resurface").streams.contains("window 2"));
  CHECK(reported_frames() == 8);
}

TEST_CASE_FIXTURE(recording, "every way to swap is a frame, and the app finds GL as it left it") {
  if (!can_run()) return;
  for (const std::string command :
       {"app glx 8", "app egl 8", "app glx 8 address", "app egl 8 address", "host glx 8",
        "host egl 8", "app glx 8 state", "app core 8 state", "app glx 8 threads",
        "app egl 8 threads", "app glx 8 fork"}) {
    INFO(command);
    recorded got = record("-- " + command);
    CHECK(got.frames() == 8);
    CHECK(got.scopes["present"] == 8);
    CHECK(got.timed == frames_to(7));
    CHECK(!got.info.damage);
  }
}

TEST_CASE_FIXTURE(recording, "what the app does to the timer costs only that frame's GPU time") {
  if (!can_run()) return;
  CHECK(record("-- app glx 8 names").timed == frames_to(7, {2}));

  // The span that could not end in the list belongs to no frame.
  std::set<std::uint64_t> timed = frames_to(7, {2, 3});
  timed.insert(0);
  CHECK(record("-- app glx 8 list").timed == timed);

  for (const std::string api : {"glx", "egl"}) {
    recorded another = record("-- app " + api + " 8 another");
    CHECK(another.frames() == 8);
    CHECK(another.timed == frames_to(7, {3}));  // That frame is the other window's.
    CHECK(record("-- app " + api + " 3 reopen").timed == frames_to(11, {3, 6, 9}));
  }
}

TEST_CASE_FIXTURE(recording, "LD_PRELOAD is kept, and a swap inside a swap counts once") {
  if (!can_run()) return;
  recorded got = record("-- app egl 8", "LD_PRELOAD=$NEIGHBOR");
  CHECK(last.out == "the neighbor saw 8 swaps\n");
  CHECK(got.frames() == 8);
  CHECK(got.scopes["present"] == 8);
}

TEST_CASE_FIXTURE(recording, "names bind as they do unrecorded, and every reference is hooked") {
  const std::string in_folder =
      "PATH='" APPS_FOLDER "':$PATH; OVERLAY='" APPS_FOLDER "/liboverlay.so'; ";
  for (const auto& [command, frames] : std::initializer_list<std::pair<std::string, int>>{
           {"drawer-lazy", 5},
           {"drawer-now", 5},
           {"drawer-fixed", 5},
           {"LD_BIND_NOW=1 drawer-lazy", 5},
           {"IN_CONSTRUCTOR=1 drawer-now", 5},
           {"binder lazy libdrawer.so", 5},
           {"binder now libdrawer.so", 5},
           {"binder global libdrawer.so", 5},
           {"binder deep libdrawer.so", 5},
           {"IN_CONSTRUCTOR=1 binder now libdrawer.so", 5},
           {"binder lazy libdrawer.so now libold-drawer.so deep libdrawer.so", 15},
           {"binder lazy libnamesakes.so now libdrawer.so global libnamesakes.so", 5},
           {"binder-gprof lazy libdrawer.so && rm gmon.out", 5},
           {"LD_PRELOAD=$OVERLAY:$LD_PRELOAD drawer-lazy", 5},
           {"LD_PRELOAD=$LD_PRELOAD:$OVERLAY drawer-now", 5}}) {
    INFO(command);
    const std::string alone = run(in_folder + command).out;
    CHECK_CONTAINS(alone, "EGL is unloaded after 5 swaps");
    recorded got = record("-- sh -c '" + command + "'", in_folder + "export OVERLAY;");
    CHECK(last.out == alone);
    CHECK(got.frames() == frames);
  }
  CHECK(run(in_folder + "gputap record -o run.gputap -- binder lazy libnamesakes.so").out ==
        "software\nnot found, an error\nnot found, an error\nnot found, an error\n"
        "42, its own glGetIntegerv, no glBeginQuery\nclosed\n");
}

TEST_CASE_FIXTURE(recording,
                  "a GL library that may not be hooked runs all the same, and is told of") {
  const std::string binder =
      "env DENY_WRITE_EXECUTE=1 '" APPS_FOLDER "/binder' now libold-drawer.so";
  last = run("gputap record -o run.gputap -- " + binder);
  CHECK(last.out == run(binder).out);
  CHECK_CONTAINS(last.err, "gputap: Cannot hook GL: the system refuses");
}

TEST_CASE_FIXTURE(recording, "apitrace traces the same calls inside and outside a recording") {
  if (!can_run("apitrace") || !can_run()) return;
  const auto traced_calls = [&] {
    return run("apitrace dump --color=never -v calls | grep -oE '^[0-9]+ \\w+' && rm calls").out;
  };
  for (const std::string api : {"glx", "egl"}) {
    const std::string traced = detail::concat("apitrace trace -o calls -a ",
                                              api == "glx" ? "gl" : "egl", " app ", api, " 8");
    run(traced);
    const std::string alone = traced_calls();
    CHECK_CONTAINS(alone, "SwapBuffers");
    INFO(api);
    run("gputap record -o run.gputap -- " + traced);
    CHECK(traced_calls() == alone);
    recorded got{folder / "run.gputap"};
    CHECK(got.frames() == 8);
    CHECK(got.timed == frames_to(7));
  }
  run("apitrace trace -o calls gputap record -o outer.gputap -- app glx 8");
  CHECK(recorded{folder / "outer.gputap"}.frames() == 8);
}

TEST_CASE_FIXTURE(recording, "MangoHud and gputap both get the swaps, in either order") {
  if (!can_run("mangohud") || !can_run()) return;
  const scratch_folder home;
  const std::string first = R"(LD_LIBRARY_PATH=/usr/\$LIB/mangohud LD_PRELOAD=)";
  for (const std::string& command :
       {first + "libMangoHud.so:$LD_PRELOAD app glx 8",
        first +
            "libMangoHud_dlsym.so:libMangoHud.so:$LD_PRELOAD glmark2 -s 64x64 -b clear:nframes=8",
        std::string{"mangohud app egl 8"}}) {
    INFO(command);
    write_file(home / "hud.conf", "fps_only\n");
    recorded got =
        record("-- sh -c '" + command + "'", "MANGOHUD_CONFIGFILE='" + home / "hud.conf'");
    CHECK_CONTAINS(last.out + last.err, "hud.conf");  // Which it reads as it first draws.
    CHECK(got.frames() == 8);
    CHECK(got.timed.size() >= 5);
  }
}

TEST_CASE_FIXTURE(recording,
                  "an app that may open no file once it has a context is recorded whole") {
  if (!can_run()) return;
  const std::string no_cache = "MESA_SHADER_CACHE_DISABLE=true ";  // Mesa would open its files.
  for (const std::string command : {"app glx 6 sandbox", "app egl 6 sandbox-all"}) {
    INFO(command);
    run(no_cache + command);
    recorded got = record("-- " + command, no_cache);
    CHECK(got.frames() == 6);
    CHECK(got.timed == frames_to(5));
    CHECK(!got.info.damage);
  }
}

TEST_CASE_FIXTURE(recording, "both the app and the timer learn of a simulated disjoint period") {
  if (!can_run()) return;
  const recorded got = record("-- app egl 8 disjoint", "LD_PRELOAD=$NEIGHBOR DISJOINT_AT=4");
  CHECK(last.out == "disjoint in 4\nthe neighbor saw 8 swaps\n");
  CHECK(got.failures.contains(gpu_span_failure::disjoint));
  CHECK(!got.timed.contains(3));
  CHECK(got.timed.contains(7));
}

TEST_CASE_FIXTURE(recording, "with no timer, or a simulated loss of the context, frames go on") {
  if (!can_run()) return;
  recorded untimed = record("-- app egl 8", "MESA_EXTENSION_OVERRIDE=-GL_EXT_disjoint_timer_query");
  CHECK(untimed.frames() == 8);
  CHECK_CONTAINS(last.err, "has no timestamp queries");
  CHECK_CONTAINS(last.err, "8 frames (0 with GPU time)");

  recorded lost = record("-- app egl 8", "LD_PRELOAD=$NEIGHBOR LOST_AT=5");
  CHECK(lost.frames() == 8);
  CHECK(lost.timed.contains(1));
  CHECK(!lost.timed.contains(5));
  CHECK_CONTAINS(last.err, "the context was lost");
}

TEST_CASE_FIXTURE(recording, "an app's own scopes and frames are in the same capture") {
  if (!can_run()) return;
  recorded got = record("-- scoped-app");
  CHECK(got.scopes ==
        std::map<std::string, int>{
            {"load", 1}, {"frame", 6}, {"draw", 6}, {"present", 12}, {"glFinish", 1}});

  run("gputap record -o run.gputap -- scoped-app fork && mv run-scoped-app-*.gputap parent");
  CHECK(recorded{folder / "run.gputap"}.frames() == 6);
  CHECK(recorded{folder / "parent"}.scopes == std::map<std::string, int>{{"load", 1}});
}

TEST_CASE_FIXTURE(recording, "a launcher's children get a file each, even if they outlive it") {
  if (!can_run()) return;
  write_file(folder / "launch", R"(app egl 3; ls >/dev/null
                                   (while kill -0 $$ 2>/dev/null; do :; done; app glx 9) & exit 5)");
  last = run("gputap record --json -o '100% run.gputap' -- sh launch", 5);
  CHECK(recorded{folder / "100% run.gputap"}.frames() == 9);
  run("mv '100% run-app-'*.gputap other.gputap");
  CHECK(recorded{folder / "other.gputap"}.frames() == 3);
  CHECK(listing() == "100% run.gputap\nlaunch\nother.gputap\n");
  CHECK_CONTAINS(last.err, R"({"command":["sh","launch"],"exit_status":5,"reached_limit":false,)"
                           R"("gave_up":false,"killed_by":null,)"
                           R"("captures":[{"path":"100% run.gputap","process":"app",)");
  CHECK_CONTAINS(last.err, R"("frames":3,"frames_with_gpu_time":2,)");
}

TEST_CASE_FIXTURE(recording, "an app that runs itself again keeps both captures") {
  if (!can_run()) return;
  run("mkdir 100% && cd 100% && gputap record -o run.gputap -- app glx 0 again &&"
      "mv run-app-*.gputap later.gputap");
  CHECK(recorded{folder / "100%/run.gputap"}.frames() > 1);
  CHECK(recorded{folder / "100%/later.gputap"}.frames() == 1);
}

TEST_CASE_FIXTURE(recording, "an app that fails before its first frame replaces no capture") {
  if (!can_run()) return;
  write_file(folder / "run.gputap", "\x89GPUTAP\nearlier");
  last = run("DISPLAY= gputap record -o run.gputap -- scoped-app", 90);
  CHECK_CONTAINS(last.err, "it drew no frame");
  CHECK(read_file(folder / "run.gputap") == "\x89GPUTAP\nearlier");
  run("mv run-scoped-app-*.gputap beside");
  CHECK(recorded{folder / "beside"}.scopes == std::map<std::string, int>{{"load", 1}});
}

TEST_CASE_FIXTURE(recording, "a daemon that records nothing is left running") {
  if (!can_run()) return;
  last =
      run("gputap record -o run.gputap -- sh -c 'sleep 200 & echo $! >pid; app glx 3'"
          "&& kill $(cat pid)");
  CHECK_CONTAINS(last.err, "left processes running");
  CHECK(recorded{folder / "run.gputap"}.frames() == 3);
}

TEST_CASE_FIXTURE(recording, "limits finish the capture, and then end the command") {
  if (!can_run()) return;
  recorded counted = record("--frames 40 -e task-clock -- sh -c 'app glx 0; exit 7'");
  CHECK(counted.frames() == 40);
  CHECK(!counted.info.damage);
  REQUIRE(!counted.info.counter_sets.empty());
  CHECK(std::ranges::count(counted.info.counter_sets[0], "task-clock", &counter_info::name) == 1);

  const recorded timed = record("--duration 300ms -- app egl 0");
  CHECK(timed.info.end_ns - timed.info.begin_ns >= 300'000'000);
  CHECK(!timed.info.damage);

  CHECK(record("--one-shot 3 -e task-clock -- app glx 8").traced ==
        std::multiset<std::uint64_t>{3});
  CHECK(record("--one-shot 8 -e task-clock -- app egl 8").traced ==
        std::multiset<std::uint64_t>{8});
  CHECK(record("--one-shot 9 -e task-clock -- app egl 8").traced.empty());
  CHECK_CONTAINS(last.err, "trace frame 9: the capture has no trace of it");

  CHECK(record(R"(--frames 3 --process app -- sh -c 'trap "" TERM; app glx 3; sleep 200')")
            .frames() == 3);
  CHECK_CONTAINS(last.err, "it gets SIGKILL");
}

TEST_CASE_FIXTURE(recording, "signals are passed on, also past a launcher that they kill") {
  if (!can_run()) return;
  run("mkfifo told");
  for (const std::string command : {"app glx 0 tell", "sh -c 'app glx 0 tell; :'"}) {
    last = run("gputap record -o run.gputap -- " + command +
                   " >told & read app <told; kill -HUP $!; wait $!; status=$?;"
                   "kill -0 $app || exit $status",
               128 + SIGHUP);
    CHECK_CONTAINS(last.err, "killed by signal 1 (");
    CHECK(recorded{folder / "run.gputap"}.frames() > 0);
    run("rm run.gputap");
  }
}

TEST_CASE_FIXTURE(recording, "a crash is told, and what came before it opens") {
  if (!can_run()) return;
  last = run("gputap record -o run.gputap -- app glx 0 crash", 128 + SIGSEGV);
  CHECK_CONTAINS(last.err, "gputap: app was killed by signal 11 (Segmentation fault)");
  CHECK_CONTAINS(last.err, "The capture opens, without its last moments");
  CHECK(recorded{folder / "run.gputap"}.frames() > 0);
  CHECK_CONTAINS(last.err, "no scope was open");
  CHECK(recorded{folder / "run-crash.gputap"}.frames() >= recorded{folder / "run.gputap"}.frames());
  run("gputap report run.gputap && gputap report run-crash.gputap");
  last = run("gputap record -o scoped.gputap -- scoped-app crash", 128 + SIGSEGV);
  CHECK_CONTAINS(last.err, "open on scoped-app: frame > draw\n");
}

TEST_CASE_FIXTURE(recording, "slow frames are saved under numbers that are free") {
  if (!can_run()) return;
  write_file(folder / "run-1.gputap", "earlier");
  last = run("gputap record -o run.gputap --slow 1h,1000000x --hang 1h -- app egl 8");
  CHECK_CONTAINS(last.err, "nothing triggered");
  last =
      run("gputap record -o run.gputap --slow 1ns -- sh -c 'app egl 8; echo $GPUTAP_CRASH_RING'");
  CHECK_CONTAINS(last.err, "8 triggers, 8 saved:\ngputap:   over budget, at frame 1 (");
  CHECK(listing() == "run-1.gputap\nrun-2.gputap\n");
  CHECK(read_file(folder / "run-1.gputap") == "earlier");
  CHECK(recorded{folder / "run-2.gputap"}.frames() == 8);
  CHECK(!std::filesystem::exists(std::filesystem::path{last.out}.parent_path()));
  CHECK_CONTAINS(run("gputap export run-2.gputap -o - --format csv").out,
                 "\ntrigger,\"trigger: over budget\",");
  CHECK_CONTAINS(run("gputap export run-2.gputap -o - --format json").out, "trigger: over budget");
  check_refused(folder, "gputap record -o run.gputap --slow 1x -- true",
                "not a duration, a rate or a multiple");
}

TEST_CASE_FIXTURE(recording, "a crash ring can be recovered later, or done without") {
  if (!can_run()) return;
  CHECK(record("-- env GPUTAP_CRASH_RING=missing/ring app egl 8").frames() == 8);
  run("gputap record -o run.gputap -- env GPUTAP_CRASH_RING=ring scoped-app crash", 128 + SIGSEGV);
  CHECK_CONTAINS(run("gputap recover ring -o last.gputap").out, "open on scoped-app: frame");
  CHECK_CONTAINS(run("gputap recover ring -o last.gputap --json").out, R"("scopes":["frame")");
  check_refused(folder, "gputap recover last.gputap -o again", "a capture already");
}

TEST_CASE_FIXTURE(recording, "with nothing to put in its place, the output stays") {
  write_file(folder / "run.gputap", "\x89GPUTAP\nearlier");
  CHECK_CONTAINS(run("gputap record -o run.gputap -- no-such-app", 127).err, "run no-such-app: No");
  CHECK_CONTAINS(run("gputap record -o run.gputap -- ./run.gputap", 126).err, "Permission denied");
  CHECK_CONTAINS(run("gputap record -o run.gputap -- sh -c 'exit 3'", 3).err,
                 "record sh: none of its processes was seen to use GL or Vulkan");
  for (const auto& [arguments, cause] : std::initializer_list<std::pair<std::string, std::string>>{
           {"-o run.gputap -e task-clok", "task-clock"},
           {"-o run.gputap -e a,,b", "empty name"},
           {"-o run.gputap --frames 0", "not a positive whole number"},
           {"-o run.gputap --duration 3", "not a duration"},
           {"-o run.gputap --frames 3 --one-shot 3", "before the frame of --one-shot"},
           {"-o missing/run.gputap", "Create its folder"},
           {"-o .", "not a regular file"},
           {"-o ''", "not a regular file"},
           {"--delay 0s", "is not a duration"}}) {
    check_refused(folder, "gputap record " + arguments + " -- touch ran", cause);
  }
  check_refused(folder, "gputap record -o run.gputap", "nothing to record");
  CHECK(read_file(folder / "run.gputap") == "\x89GPUTAP\nearlier");
  CHECK(listing() == "run.gputap\n");
}

TEST_CASE_FIXTURE(recording, "a process with no GL gets the hooks and nothing more") {
  const std::string out =
      run("env -u XDG_DATA_DIRS gputap record -o run.gputap -- sh -c "
          "'echo $XDG_DATA_DIRS; cat /proc/$$/maps; ls .gputap-record-* | wc -l'")
          .out;
  CHECK_CONTAINS(out, "/share/gputap:/usr/local/share:/usr/share\n");
  CHECK_CONTAINS(out, "libgputap_preload.so");
  for (const char* heavy : {"libstdc++", "libgputap_gl", "libGL", "libm."}) {
    CHECK(!contains(out, heavy));
  }
  CHECK(out.ends_with("\n0\n"));
}

TEST_CASE_FIXTURE(recording, "it works installed, in a path that LD_PRELOAD cannot hold") {
  if (!can_run("vkcube") || !can_run()) return;
  run("'" CMAKE_COMMAND "' --install '" TOOLS_BUILD_FOLDER
      "' --prefix \"$PWD/a b:c\" && mkdir tmp");
  const std::string installed = "TMPDIR=$PWD/tmp './a b:c/bin/gputap' record -o run.gputap -- ";
  run(installed + "app glx 4");
  CHECK(recorded{folder / "run.gputap"}.frames() == 4);
  run(installed + "vkcube --c 5 && rmdir tmp && mkdir tmp");
  CHECK(recorded{folder / "run.gputap"}.frames() == 5);

  CHECK_CONTAINS(run("rm a*/lib/gputap/*watcher.so; " + installed + "app glx 4").err,
                 "gputap: Cannot start recording: ");
  check_refused(folder, "rm -r a*/lib; " + installed + "app glx 4",
                "libgputap_preload.so: No such");
}

}  // namespace
}  // namespace gputap::test
