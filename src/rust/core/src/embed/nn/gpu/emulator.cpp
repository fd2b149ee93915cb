// Compiles the CUDA kernels for the host: a loop stands in for the threads.

#include <cmath>
#include <cstring>
#include <string>
#include <tuple>

template <class T> constexpr char kind = 't';
template <> constexpr char kind<const unsigned*> = 'i';
template <> constexpr char kind<unsigned long long> = 's';
template <> constexpr char kind<float> = 'f';

// Reads each parameter from the low bytes of its word, as the CUDA driver does.
template <class... Parameter>
bool call(void (*kernel)(Parameter...), const unsigned long long* words, const char* kinds) {
  if (std::string{kind<Parameter>...} != kinds) return false;
  std::tuple<Parameter...> values;
  std::apply([&](auto&... value) { (std::memcpy(&value, words++, sizeof value), ...); }, values);
  std::apply(kernel, values);
  return true;
}

#define __device__
// Backwards, so that a kernel which leans on the order of its threads fails.
#define EACH_THREAD(t) for (Size t = threads; t-- > 0;)
#define KERNEL(name, ...)                                            \
  static void name(Size threads, __VA_ARGS__);                       \
  extern "C" bool run_##name(const Size* words, const char* kinds) { \
    return call(name, words, kinds);                                 \
  }                                                                  \
  static void name(Size threads, __VA_ARGS__)

#include "kernels.cu"
