// Links no GL library: binder [lazy|now|global|deep PLUGIN]... It says which GL names it can see,
// and then loads, runs and unloads each plugin, which only its own run path leads to. With
// DENY_WRITE_EXECUTE in the environment, it first does as systemd's MemoryDenyWriteExecute.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): it is for RTLD_DEEPBIND.
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-identifier-naming)
extern void* eglGetProcAddress(const char* name) __attribute__((weak));

static void look_up(void* scope) {
  const void* const found = dlsym(scope, "eglSwapBuffers");
  printf("%s, %s\n", found == NULL ? "not found" : "found",
         dlerror() == NULL ? "no error" : "an error");
}

static int flags_for(const char* word) {
  if (strcmp(word, "now") == 0) return RTLD_NOW;
  if (strcmp(word, "global") == 0) return RTLD_LAZY | RTLD_GLOBAL;
  return strcmp(word, "deep") == 0 ? RTLD_LAZY | RTLD_DEEPBIND : RTLD_LAZY;
}

// Takes the place of what was unloaded, so that a call into it crashes.
static void occupy(char* place) {
  const size_t page = (size_t)getpagesize();
  if (place == NULL) return;
  (void)!mmap(place - (size_t)place % page, page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static int deny_write_execute(void) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

int main(int argc, char** argv) {
  if (getenv("DENY_WRITE_EXECUTE") != NULL && deny_write_execute() != 0) return 90;
  puts(eglGetProcAddress == NULL ? "software" : "EGL");
  look_up(RTLD_DEFAULT);
  look_up(RTLD_NEXT);
  for (int i = 1; i + 1 < argc; i += 2) {
    void* const plugin = dlopen(argv[i + 1], flags_for(argv[i]));
    if (plugin == NULL) return puts(dlerror()), 90;
    look_up(RTLD_DEFAULT);
    ((int (*)(void))dlsym(plugin, "main"))();
    void* const in_egl = dlsym(plugin, "eglGetCurrentContext");
    dlclose(plugin);
    occupy(in_egl);
    puts("closed");
  }
  return 0;
}
