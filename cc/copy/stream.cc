#include "cc/copy/stream.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace tfplasma::internal {
namespace {

void CopyPortable(char* to, const char* from, size_t size) { std::memcpy(to, from, size); }

#if defined(__x86_64__)

constexpr size_t kLine = 64;

__attribute__((target("avx2"))) void StreamLinesAvx2(char* to, const char* from, size_t size) {
  auto* out = reinterpret_cast<__m256i*>(to);
  const auto* in = reinterpret_cast<const __m256i*>(from);
  for (size_t i = 0; i < size / sizeof(__m256i); i += 2) {
    const __m256i low = _mm256_loadu_si256(in + i);
    const __m256i high = _mm256_loadu_si256(in + i + 1);
    _mm256_stream_si256(out + i, low);
    _mm256_stream_si256(out + i + 1, high);
  }
}

void StreamLinesSse2(char* to, const char* from, size_t size) {
  auto* out = reinterpret_cast<__m128i*>(to);
  const auto* in = reinterpret_cast<const __m128i*>(from);
  for (size_t i = 0; i < size / sizeof(__m128i); ++i) {
    _mm_stream_si128(out + i, _mm_loadu_si128(in + i));
  }
}

template <CopyFunction kStreamLines>
void Stream(char* to, const char* from, size_t size) {
  const size_t head = std::min(size, -reinterpret_cast<uintptr_t>(to) % kLine);
  const size_t tail = head + (size - head) / kLine * kLine;
  std::memcpy(to, from, head);
  kStreamLines(to + head, from + head, tail - head);
  std::memcpy(to + tail, from + tail, size - tail);
  // Streaming stores are weakly ordered. They must be visible before the object is sealed.
  _mm_sfence();
}

#endif

}  // namespace

std::vector<CopyFunction> SupportedCopyFunctions() {
  std::vector<CopyFunction> functions;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) functions.push_back(Stream<StreamLinesAvx2>);
  functions.push_back(Stream<StreamLinesSse2>);
#endif
  functions.push_back(CopyPortable);
  return functions;
}

}  // namespace tfplasma::internal
