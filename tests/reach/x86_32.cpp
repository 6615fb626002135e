// 32-bit x86 programs, on Debian's 32-bit Mesa. They are a test of their own, since only they need
// the 32-bit libraries to be built.
#include "reach.hpp"

namespace gputap::test {
namespace {

struct app_32bit : unusual_app {
  // Sets the members below.
  bool can_run_32bit() {
    if (!can_run()) return false;
    const outcome fetched = shell(
        folder, "test -f \"$TEST_BIN/../lib/gputap/i686/libgputap_vulkan.so\" && '" REACH_FOLDER
                "/fetch-i386'");
    if (fetched.status != 0) {
      skip("it needs g++-12-multilib, and Debian's i386 packages. " + fetched.err);
      return false;
    }
    root = fetched.out.substr(0, fetched.out.find('\n'));
    libraries = root + "/usr/lib/i386-linux-gnu";
    mesa = "LD_LIBRARY_PATH='" + libraries + ":" + root +
           "/lib/i386-linux-gnu' LIBGL_DRIVERS_PATH='" + libraries + "/dri' VK_ICD_FILENAMES='" +
           root + "/lavapipe.json' ";
    vkcube = "'" + root + "/usr/bin/vkcube' ";
    glxgears = "'" + root + "/usr/bin/glxgears.i386-linux-gnu' ";
    return true;
  }

  // Compiles one of the tests' GL apps, and gives its path.
  std::string build(const std::string& source) const {
    std::string program = programs / std::filesystem::path{source}.stem().native();
    run(mesa + COMPILER_32BIT " -std=c++20 -O1 -g '" REACH_FOLDER "/" + source + "' -o " + program +
        " -L'" + libraries + "' -l:libOpenGL.so.0 -l:libGLX.so.0 -l:libEGL.so.1 -l:libX11.so.6");
    return program;
  }

  scratch_folder programs;
  std::string root;
  std::string libraries;
  std::string mesa;  // Variables, for the start of a command line.
  std::string vkcube;
  std::string glxgears;
};

TEST_SUITE("32-bit" * doctest::skip()) {
  TEST_CASE_FIXTURE(app_32bit, "a 32-bit Vulkan program has all its frames") {
    if (!can_run_32bit()) return;
    const recorded cube = record("-- " + vkcube + "--c 25", mesa);
    CHECK(cube.streams == frame_counts{{"swapchain 1", 25}});
    for (const std::uint64_t frame : frames_to(24)) CHECK(cube.timed.contains(frame));
    CHECK(!contains(last.err, "ELF"));
  }

  TEST_CASE_FIXTURE(app_32bit, "a 32-bit GL program has all its frames") {
    if (!can_run_32bit()) return;
    CHECK(record("--frames 30 -- " + glxgears, mesa).streams == frame_counts{{"window 1", 30}});
    const std::string app = build("../apps/app.cpp");
    for (const char* const arguments :
         {" glx 8", " egl 8 address", " core 8 state", " core 8 waits"}) {
      INFO(arguments);
      const recorded drawn = record("-- sh -c '" + app + arguments + "; :'", mesa);
      CHECK(drawn.streams == frame_counts{{"window 1", 8}});
      CHECK(drawn.timed == frames_to(7));
      CHECK(!contains(last.err, "ELF"));  // Of which the dynamic loader would complain.
    }
    // The 64-bit command reads the crash ring of a 32-bit process.
    run(mesa + "gputap record -o run.gputap -- " + app + " glx 0 crash", 128 + SIGSEGV);
    CHECK(recorded{folder / "run-crash.gputap"}.frames() >=
          recorded{folder / "run.gputap"}.frames());
    CHECK(recorded{folder / "run.gputap"}.frames() > 0);
  }

  TEST_CASE_FIXTURE(app_32bit, "a 32-bit program's slow frames have their culprits") {
    if (!can_run_32bit()) return;
    CHECK(record("--frame-call glReadPixels -- " + build("offscreen_gl.cpp") + " 100", mesa)
              .frames() == 100);
    check_hitches_are_named();
  }

  TEST_CASE_FIXTURE(app_32bit, "32-bit programs are recorded in Steam's container") {
    if (!can_run_32bit() || !can_contain()) return;
    install("opt");
    const std::string record =
        mesa + "PRESSURE_VESSEL_FILESYSTEMS_RO='" + root + "' opt/bin/gputap record -o run.gputap ";
    run(record + "-- " + steam_container() + vkcube + "--c 6");
    CHECK(recorded{folder / "run.gputap"}.frames() == 6);
    run(record + "--frames 9 -- " + steam_container() + glxgears);
    CHECK(recorded{folder / "run.gputap"}.frames() == 9);
  }

  TEST_CASE_FIXTURE(app_32bit, "without the 32-bit libraries, the message says so") {
    if (!can_run_32bit()) return;
    install("opt");
    run("rm -r opt/lib/gputap/i686 opt/share/gputap/vulkan/*/gputap-32.json");
    CHECK_CONTAINS(
        run(mesa + "opt/bin/gputap record -o run.gputap --duration 1s -- " + glxgears, 2).err,
        "it is a 32-bit program, and this gputap has no 32-bit libraries");
  }
}

}  // namespace
}  // namespace gputap::test
