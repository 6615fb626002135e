// An executable or a library as the dynamic loader has mapped it. Nothing here calls the loader's
// look-ups, so it opens no file, leaves `dlerror` alone, and cannot be answered by another hook.
#pragma once

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <span>

namespace gputap::preload {

// This runs before constructors, so it is not strcmp, which the app may have replaced.
inline bool is_same(const char* name, const char* other) {
  for (; *name == *other; ++name, ++other) {
    if (*name == '\0') return true;
  }
  return false;
}

// NOLINTBEGIN(performance-no-int-to-ptr): the loader gives addresses as numbers.
class loaded_module {
 public:
  using address = ElfW(Addr);
  using symbol = ElfW(Sym);

  explicit loaded_module(const dl_phdr_info& info)
      : bias_{info.dlpi_addr}, segments_{info.dlpi_phdr, info.dlpi_phnum} {
    for (const segment& each : segments_) {
      if (each.p_type == PT_DYNAMIC) dynamic_ = reinterpret_cast<const ElfW(Dyn)*>(start_of(each));
    }
    symbols_ = table<symbol>(DT_SYMTAB);
    names_ = table<char>(DT_STRTAB);
    gnu_hash_ = table<std::uint32_t>(DT_GNU_HASH);
    if (gnu_hash_ == nullptr) sysv_hash_ = table<Elf_Symndx>(DT_HASH);
  }

  bool holds(const void* place) const {
    return segment_at(reinterpret_cast<address>(place)) != nullptr;
  }

  // Calls `visit(symbol)` for each version of the function that it exports under `name`.
  template <class Visit>
  void for_each_export(const char* name, Visit visit) const {
    for_each_named(name, [&](const symbol& found) {
      if (found.st_shndx != SHN_UNDEF && ELF32_ST_TYPE(found.st_info) == STT_FUNC) visit(found);
    });
  }

  // Whether references to `name` may bind to `function` here: as an export, or as the PLT entry
  // that stands for a library's function in an executable that is not position-independent.
  bool offers(const char* name, const void* function) const {
    bool is_offered = false;
    for_each_named(name,
                   [&](const symbol& found) { is_offered |= function_of(found) == function; });
    return is_offered;
  }

  void* function_of(const symbol& exported) const {
    return reinterpret_cast<void*>(bias_ + exported.st_value);
  }

  // Null if it exports no such function.
  void* find(const char* name) const {
    void* found = nullptr;
    for_each_export(name, [&](const symbol& exported) { found = function_of(exported); });
    return found;
  }

  // From now on, whoever the loader would give this symbol's function gets `function`. As `write`.
  bool redirect(const symbol& exported, void* function) const {
    return write(exported.st_value, reinterpret_cast<address>(function) - bias_);
  }

  // Calls `visit(name, word)` for each word that the loader fills in from a symbol: PLT slots, GOT
  // entries and pointers in data. A lazy PLT slot may not hold its function yet.
  template <class Visit>
  void for_each_reference(Visit visit) const {
    if (symbols_ == nullptr || names_ == nullptr) return;
    visit_relocations<ElfW(Rela)>(DT_RELA, DT_RELASZ, value_of(DT_RELACOUNT), visit);
    visit_relocations<ElfW(Rel)>(DT_REL, DT_RELSZ, value_of(DT_RELCOUNT), visit);
    if (value_of(DT_PLTREL) == DT_RELA) {
      visit_relocations<ElfW(Rela)>(DT_JMPREL, DT_PLTRELSZ, 0, visit);
    } else {
      visit_relocations<ElfW(Rel)>(DT_JMPREL, DT_PLTRELSZ, 0, visit);
    }
  }

  // The module is fully relocated. The word's page never loses a permission, so other threads may
  // be using it. False, with `errno`, if the system refuses to make it writable.
  bool write(const address& word, address value) const {
    const auto page_size = static_cast<address>(::getpagesize());
    const auto place = reinterpret_cast<address>(&word);
    void* const page = reinterpret_cast<void*>(place & ~(page_size - 1));
    const int usual = protection_at(place, page_size);
    const bool is_locked = (usual & PROT_WRITE) == 0;
    // NOLINTNEXTLINE(clang-analyzer-security.MmapWriteExec): code on the page may be running.
    if (is_locked && ::mprotect(page, page_size, usual | PROT_WRITE) != 0) return false;
    __atomic_store_n(const_cast<address*>(&word), value, __ATOMIC_RELEASE);
    if (is_locked) ::mprotect(page, page_size, usual);
    return true;
  }

 private:
  using segment = ElfW(Phdr);

  address start_of(const segment& each) const { return bias_ + each.p_vaddr; }

  const segment* segment_at(address place) const {
    for (const segment& each : segments_) {
      if (each.p_type == PT_LOAD && place - start_of(each) < each.p_memsz) return &each;
    }
    return nullptr;
  }

  // The loader rounds both ends of RELRO down to a page.
  int protection_at(address place, address page_size) const {
    const address page = place / page_size;
    for (const segment& each : segments_) {
      if (each.p_type == PT_GNU_RELRO && page >= start_of(each) / page_size &&
          page < (start_of(each) + each.p_memsz) / page_size) {
        return PROT_READ;
      }
    }
    const segment* const holder = segment_at(place);
    const auto flags = holder == nullptr ? 0 : holder->p_flags;
    return PROT_READ | ((flags & PF_W) != 0 ? PROT_WRITE : 0) |
           ((flags & PF_X) != 0 ? PROT_EXEC : 0);
  }

  address value_of(std::intptr_t tag) const {
    for (const auto* entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  }

  // The loader adds the bias to these addresses only where the dynamic section is writable.
  template <class Entry>
  const Entry* table(std::intptr_t tag) const {
    const address stated = value_of(tag);
    if (stated == 0) return nullptr;
    for (const address place : {stated, stated + bias_}) {
      if (segment_at(place) != nullptr) return reinterpret_cast<const Entry*>(place);
    }
    return nullptr;
  }

  template <class Visit>
  void for_each_named(const char* name, Visit visit) const {
    if (symbols_ == nullptr || names_ == nullptr) return;
    const auto consider = [&](std::size_t index) {
      if (is_same(names_ + symbols_[index].st_name, name)) visit(symbols_[index]);
    };
    if (gnu_hash_ != nullptr) search_gnu_hash(name, consider);
    if (sysv_hash_ != nullptr) search_sysv_hash(name, consider);
  }

  // The table is four words, a Bloom filter, the buckets, and a hash for each exported symbol,
  // whose lowest bit ends a bucket.
  template <class Consider>
  void search_gnu_hash(const char* name, Consider consider) const {
    std::uint32_t hash = 5381;
    for (; *name != '\0'; ++name) hash = 33 * hash + static_cast<unsigned char>(*name);
    const std::uint32_t bucket_count = gnu_hash_[0];
    const std::uint32_t first_symbol = gnu_hash_[1];
    const std::uint32_t* const buckets = gnu_hash_ + 4 + gnu_hash_[2] * (sizeof(address) / 4);
    std::uint32_t index = bucket_count == 0 ? 0 : buckets[hash % bucket_count];
    for (bool is_last = index == 0; !is_last; ++index) {
      const std::uint32_t stored = buckets[bucket_count + index - first_symbol];
      if ((stored | 1) == (hash | 1)) consider(index);
      is_last = (stored & 1) != 0;
    }
  }

  // The table is two words, the buckets, and for each symbol the next in its bucket.
  template <class Consider>
  void search_sysv_hash(const char* name, Consider consider) const {
    std::uint32_t hash = 0;
    for (; *name != '\0'; ++name) {
      hash = (hash << 4) + static_cast<unsigned char>(*name);
      hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fff'ffff;
    }
    const Elf_Symndx bucket_count = sysv_hash_[0];
    const Elf_Symndx* const buckets = sysv_hash_ + 2;
    Elf_Symndx index = bucket_count == 0 ? 0 : buckets[hash % bucket_count];
    for (; index != 0; index = buckets[bucket_count + index]) consider(index);
  }

  // The first `relative` of them name no symbol.
  template <class Relocation, class Visit>
  void visit_relocations(std::intptr_t tag, std::intptr_t size_tag, std::size_t relative,
                         Visit& visit) const {
    const Relocation* const all = table<Relocation>(tag);
    const std::size_t count = all == nullptr ? 0 : value_of(size_tag) / sizeof(Relocation);
    for (std::size_t i = relative; i < count; ++i) {
      const std::size_t index = all[i].r_info >> (sizeof(address) == 8 ? 32 : 8);
      const address place = bias_ + all[i].r_offset;
      if (index == 0 || place % sizeof(address) != 0) continue;
      visit(names_ + symbols_[index].st_name, *reinterpret_cast<const address*>(place));
    }
  }

  address bias_;
  std::span<const segment> segments_;
  const ElfW(Dyn) * dynamic_ = nullptr;
  const symbol* symbols_ = nullptr;
  const char* names_ = nullptr;
  const std::uint32_t* gnu_hash_ = nullptr;
  const Elf_Symndx* sysv_hash_ = nullptr;
};
// NOLINTEND(performance-no-int-to-ptr)

// Calls `visit(info)` for each module in the order of loading, until it returns true. Meanwhile no
// module comes or goes, and no other thread is in here. Calls may nest, but `visit` must not call
// dlopen, dlsym or dladdr, which take the loader's locks in the other order.
template <class Visit>
bool any_module(Visit visit) {
  const auto each = [](dl_phdr_info* info, std::size_t /*size*/, void* context) {
    return (*static_cast<Visit*>(context))(*info) ? 1 : 0;
  };
  return ::dl_iterate_phdr(each, &visit) != 0;
}

template <class Visit>
void for_each_module(Visit visit) {
  any_module([&](const dl_phdr_info& info) {
    visit(loaded_module{info});
    return false;
  });
}

inline bool is_loaded(const void* place) {
  return any_module([&](const dl_phdr_info& info) { return loaded_module{info}.holds(place); });
}

}  // namespace gputap::preload
