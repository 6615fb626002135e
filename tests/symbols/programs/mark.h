/* The programs here print where they are, so that the tests need no other tool's word for it. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#define APART __attribute__((noinline))
#define INLINED __attribute__((always_inline)) inline

/* NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the linker's. */
extern const char __ehdr_start[];

/* Prints a label, the line, and the caller's address as the program's file has it. */
APART static void print_mark(const char* label, int line) {
  const int is_movable = __ehdr_start[16] == 3; /* The header's type is ET_DYN. */
  const uintptr_t bias = is_movable ? (uintptr_t)__ehdr_start : 0;
  printf("%s %d %ju\n", label, line,
         (uintmax_t)((uintptr_t)__builtin_return_address(0) - 1 - bias));
}

/* The empty statement keeps the call from becoming a jump. */
#define MARK(label)              \
  do {                           \
    print_mark(label, __LINE__); \
    __asm__ volatile("");        \
  } while (0)
