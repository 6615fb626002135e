// Memory that comes straight from the kernel.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace gputap::inline v2::detail {

// It is false, with errno set, if it could not be made.
class mapping {
 public:
  mapping() = default;

  // Zeros, which take memory only as they are touched. A forked child gets zeros again, so a fork
  // does not make the parent's pages fault.
  explicit mapping(std::size_t size) noexcept : mapping{size, map_zeros(size)} {
    if (data_ != nullptr) ::madvise(data_, size_, MADV_WIPEONFORK);
  }

  // A part of a file, shared with it.
  mapping(std::size_t size, int fd, std::uint64_t offset) noexcept
      : mapping{size, ::mmap64(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
                               static_cast<off64_t>(offset))} {
    is_of_file_ = true;
  }

  mapping(mapping&& other) noexcept { *this = std::move(other); }
  mapping& operator=(mapping&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(is_of_file_, other.is_of_file_);
    return *this;
  }
  ~mapping() {
    if (data_ != nullptr) ::munmap(data_, size_);
  }

  explicit operator bool() const noexcept { return data_ != nullptr; }
  char* data() const noexcept { return data_; }
  std::size_t size() const noexcept { return size_; }
  bool is_of_file() const noexcept { return is_of_file_; }

  // A huge page takes one fault in place of 512, but that one takes a tenth of a millisecond.
  void use_huge_pages(bool wanted, std::size_t from = 0) const noexcept {
    ::madvise(data_ + from, size_ - from, wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  }

  // Takes the page faults of that part now. It changes nothing, and before Linux 5.14 does nothing.
  void populate(std::size_t from, std::size_t size) const noexcept {
    constexpr int populate_write = 23;  // MADV_POPULATE_WRITE
    ::madvise(data_ + from, std::min(size, size_ - from), populate_write);
  }

  // Gives back the memory, and leaves the file. The addresses stay valid, for a thread that is
  // still using them.
  void discard() const noexcept {
    if (!is_of_file_) return static_cast<void>(::madvise(data_, size_, MADV_DONTNEED));
    // Not by MAP_FIXED, which may leave a hole when memory is short, and which TSan takes for a
    // write.
    void* const blank = map_zeros(size_);
    if (blank == MAP_FAILED) return;
    if (::mremap(blank, size_, size_, MREMAP_MAYMOVE | MREMAP_FIXED, data_) == MAP_FAILED) {
      ::munmap(blank, size_);
    }
  }

 private:
  mapping(std::size_t size, void* mapped) noexcept
      : data_{mapped == MAP_FAILED ? nullptr : static_cast<char*>(mapped)}, size_{size} {}

  static void* map_zeros(std::size_t size) noexcept {
    return ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  }

  char* data_ = nullptr;
  std::size_t size_ = 0;
  bool is_of_file_ = false;
};

}  // namespace gputap::inline v2::detail
