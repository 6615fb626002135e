// The unwinder, on copies of this thread's stack, as they were and damaged.
#include "programs/chain.hpp"

#include <command/record/stacks/unwind.hpp>
#include <support/support.hpp>

#include <dlfcn.h>
#include <link.h>

#include <random>
#include <set>

namespace gputap::test {
namespace {

class chain_library {
 public:
  explicit chain_library(const std::string& name)
      : file_{command::module_file::open_any(APPS_FOLDER "/lib" + name + ".so")},
        handle_{dlopen(file_->path().c_str(), RTLD_NOW)},
        table_{*file_} {
    REQUIRE(dlinfo(handle_, RTLD_DI_LINKMAP, &map_) == 0);
  }

  std::unique_ptr<stack_copy> copy(chain which) const {
    auto made = std::make_unique<stack_copy>();
    reinterpret_cast<void (*)(stack_copy&, chain)>(dlsym(handle_, "in_outer"))(*made, which);
    return made;
  }

  command::unwound_stack unwind(const stack_copy& stack, bool has_all_registers) {
    // An exact copy, so that a sanitizer sees any read beyond it.
    const std::vector<std::byte> memory(stack.bytes.data(), stack.bytes.data() + stack.size);
    return command::unwind({stack.pc, stack.sp, stack.frame_pointer, 0}, has_all_registers, memory,
                           lookup());
  }

  command::address_lookup lookup() {
    return [this](std::uint64_t address) -> std::optional<command::code_address> {
      const std::uint64_t offset = address - map_->l_addr;
      if (table_.bytes_at(offset, 1).empty()) return std::nullopt;
      return command::code_address{0, offset, &table_};
    };
  }

  // Innermost first, without their prefix.
  std::string names(const stack_copy& stack, bool has_all_registers) {
    std::string text;
    for (const command::code_address& frame : unwind(stack, has_all_registers).frames) {
      Dl_info symbol{};
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      dladdr(reinterpret_cast<void*>(map_->l_addr + frame.address), &symbol);
      text += (symbol.dli_sname == nullptr ? "?" : symbol.dli_sname + 3) + std::string{" "};
    }
    return text;
  }

 private:
  std::unique_ptr<command::module_file> file_;
  void* handle_;
  link_map* map_ = nullptr;
  command::unwind_table table_;
};

TEST_CASE("callers are found, with all registers or without, and stale frames are passed over") {
  for (const std::string name : {"chain", "chain-fp"}) {
    chain_library library{name};
    for (const bool has_all : {true, false}) {
      INFO(name, " ", has_all);
      CHECK(library.names(*library.copy(chain::plain), has_all) == "library copy middle outer ");
      CHECK(library.names(*library.copy(chain::fixed_frame), has_all) ==
            "library fixed middle outer ");
      CHECK(library.names(*library.copy(chain::growing_frame), has_all) ==
            "library growing middle_direct outer ");
      CHECK(library.names(*library.copy(chain::growing_frame_by_pointer), has_all) ==
            (has_all ? "library growing middle outer " : "library growing "));
    }
  }
}

TEST_CASE("the callers of generated code are found by the first return address that is plausible") {
  chain_library library{"chain"};
  const std::unique_ptr<stack_copy> stack = library.copy(chain::plain);
  const std::vector<command::code_address> truth = library.unwind(*stack, true).frames;
  const auto callers_if = [&](std::size_t count) {
    return command::unwind_callers(
               stack->sp, false, std::span{stack->bytes}.first(stack->size), library.lookup(),
               [&](const command::unwound_stack& one) { return one.frames.size() == count; })
        .frames;
  };
  CHECK(std::ranges::equal(callers_if(truth.size() - 1), std::span{truth}.subspan(1), {},
                           &command::code_address::address, &command::code_address::address));
  CHECK(callers_if(100).empty());
}

TEST_CASE("a deep stack is cut, and is not whole") {
  chain_library library{"chain"};
  const command::unwound_stack found = library.unwind(*library.copy(chain::deep), true);
  CHECK(found.frames.size() == 128);
  CHECK_FALSE(found.is_whole);
}

TEST_CASE("a copy that is cut short, or has garbage in it, gives the start of the true stack") {
  std::mt19937_64 random{1};
  for (const std::string name : {"chain", "chain-fp"}) {
    chain_library library{name};
    const std::unique_ptr<stack_copy> whole = library.copy(chain::fixed_frame);
    const std::string truth = library.names(*whole, true);
    const auto damaged = std::make_unique<stack_copy>();
    std::set<std::string> seen;
    for (std::uint64_t at = 0; at + 8 <= whole->size; at += 4) {
      *damaged = *whole;
      damaged->size = at;
      seen.insert(library.names(*damaged, true));
      seen.insert(library.names(*damaged, false));
      for (const std::uint64_t garbage : {random(), std::uint64_t{0}, whole->pc + 1}) {
        *damaged = *whole;
        std::memcpy(&damaged->bytes.at(at / 8 * 8), &garbage, sizeof garbage);
        seen.insert(library.names(*damaged, true));
      }
    }
    CHECK(seen.size() == 4);
    for (const std::string& one : seen) CHECK_MESSAGE(truth.starts_with(one), name, ": ", one);
  }
}

TEST_CASE("registers that are garbage give no caller") {
  chain_library library{"chain-fp"};
  const std::unique_ptr<stack_copy> stack = library.copy(chain::plain);
  for (const std::uint64_t garbage : {std::uint64_t{0}, UINT64_MAX - 3, stack->sp - 64}) {
    stack->frame_pointer = garbage;
    CHECK(library.names(*stack, true) == "library copy ");
  }
  stack->pc = 16;
  CHECK(library.names(*stack, true).empty());
}

}  // namespace
}  // namespace gputap::test
