// The targets for what is read from the files of an app and its libraries.
#include "commands.hpp"
#include "targets.hpp"

#include <command/record/stacks/unwind.hpp>
#include <command/symbols/function_names.hpp>
#include <command/symbols/symbols.hpp>

#include <gelf.h>

namespace gputap::fuzz {
namespace {

constexpr std::uint64_t stack_address = 0x10000;

// Each word returns to just after one of the addresses, or points further up the stack.
std::vector<std::uint64_t> stack_of(std::span<const detail::code_place> places) {
  std::vector<std::uint64_t> words;
  for (const detail::code_place& place : places) {
    words.push_back(stack_address + sizeof(std::uint64_t) * (words.size() + 2));
    words.push_back(place.address + 1);
  }
  return words;
}

void unwind_from_each(std::span<const detail::code_place> places, command::unwind_table& table) {
  const std::vector<std::uint64_t> words = stack_of(places);
  const std::span<const std::byte> memory = std::as_bytes(std::span{words});
  const command::address_lookup find = [&](std::uint64_t address) {
    return std::optional{command::code_address{0, address, &table}};
  };
  for (const detail::code_place& place : places) {
    for (const bool has_all_registers : {true, false}) {
      const command::unwound_stack stack = command::unwind(
          {place.address, stack_address, stack_address, 0}, has_all_registers, memory, find);
      expect(!stack.frames.empty() && stack.frames.size() <= 128 &&
                 stack.frames.front().address == place.address,
             "a stack begins where the thread was, and has at most 128 frames");
    }
    expect(table.function_at(place.address).value_or(0) <= place.address,
           "a function begins before what it holds");
  }
  command::unwind_callers(stack_address, table.is_32_bit(), memory, find,
                          [](const command::unwound_stack& stack) { return stack.is_whole; });
}

}  // namespace

// An ELF file. The calls in the code that follows its entry point are unwound from, and named.
bool module_target(std::string_view input) {
  const memory_file bytes{input};
  const std::unique_ptr<command::module_file> file = command::module_file::open_any(bytes.path());
  GElf_Ehdr header{};
  if (file == nullptr || gelf_getehdr(file->elf(), &header) == nullptr) return false;
  command::unwind_table table{*file};
  std::vector<detail::code_place> places{{.address = header.e_entry}};
  for (std::uint64_t into = 1; into < 256; ++into) {
    if (table.ends_call(header.e_entry + into))
      places.push_back({.address = header.e_entry + into});
  }
  unwind_from_each(places, table);

  std::vector<detail::code_place*> unnamed;
  unnamed.reserve(places.size());
  for (detail::code_place& place : places) unnamed.push_back(&place);
  command::name_places({.build_id = command::build_id_of(file->elf())}, file.get(), unnamed, {});
  for (const detail::code_place& place : places) {
    for (const detail::source_location& one : place.locations) {
      expect(!one.function.empty() && one.function.size() <= 256 && one.file.size() <= 1024,
             "a function has a name, which like its file's is of bounded length");
    }
  }
  return table.function_at(header.e_entry) && !places.front().locations.empty();
}

// A symbol, which also serves as a name from debug information.
bool symbol_target(std::string_view input) {
  const std::string_view plain = command::without_suffixes(input);
  expect(input.starts_with(plain), "a symbol loses only its end");
  // The most that a name grows is from "$_0" to "{lambda}".
  expect(command::readable_name(input).size() <= 3 * input.size(), "a name grows by little");
  return command::demangled_name(plain).has_value();
}

}  // namespace gputap::fuzz
