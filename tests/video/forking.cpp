// Preloaded into a program, this stops it just before main(), and runs main() in a fork for each message on stdin,
// which is a socket. A message is a folder and the arguments, each ending in a zero. The answer is the wait status.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

using Main = int (*)(int, char**, char**);
static Main own_main;

static int serve(int, char**, char** environment) {
  static char message[1 << 16], *words[sizeof message + 1];
  for (ssize_t size; (size = read(0, message, sizeof message)) > 0;) {
    const pid_t child = fork();
    if (child == 0) {
      int count = 0;
      for (char* word = message; word < message + size; word += strlen(word) + 1) words[count++] = word;
      if (chdir(words[0]) || !freopen("/dev/null", "r", stdin)) return 1;
      const int result = own_main(count - 1, words + 1, environment);
      fflush(nullptr);
      _exit(result);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0 || write(0, &status, sizeof status) < 0) return 1;
  }
  return 0;
}

extern "C" int __libc_start_main(Main main, int count, char** words, void* a, void* b, void* c, void* d) {
  own_main = main;
  const auto start = reinterpret_cast<decltype(&__libc_start_main)>(dlsym(RTLD_NEXT, "__libc_start_main"));
  return start(serve, count, words, a, b, c, d);
}
