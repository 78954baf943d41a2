#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <random>

#include "python/native/arrays.h"
#include "python/native/bindings.h"

namespace tfplasma::python {
namespace {

constexpr size_t kTwisterWords = 624, kKeyWords = 4;

// This is the state of NumPy's MT19937, which is the same in versions 1 and 2.
struct Twister {
  std::array<uint32_t, kTwisterWords> words;
  int position;

  // With these it is a seed sequence, from which std::mt19937 takes the same state.
  using result_type = uint32_t;
  template <typename Iterator>
  void generate(Iterator first, Iterator) const {
    std::copy(words.begin(), words.end(), first);
  }
};

// Every key is mixed into these words.
constexpr std::array<uint32_t, kTwisterWords> kUnkeyedWords = [] {
  std::array<uint32_t, kTwisterWords> words{19650218};
  for (uint32_t i = 1; i < kTwisterWords; ++i) {
    words[i] = 1812433253 * (words[i - 1] ^ words[i - 1] >> 30) + i;
  }
  return words;
}();

// Does what `numpy.random.seed` does with an array of four numbers.
void Seed(Twister& twister, const nb::bytes& seed) {
  std::array<uint32_t, kKeyWords> key;
  if (seed.size() != sizeof(key)) throw nb::value_error("a seed has 16 bytes");
  std::memcpy(key.data(), seed.data(), sizeof(key));
  auto& words = twister.words = kUnkeyedWords;
  // Both rounds go through the words in a circle that leaves out the first.
  uint32_t at = 1, last = words[0];
  const auto mix = [&](uint32_t factor, uint32_t addend) {
    last = words[at] = (words[at] ^ (last ^ last >> 30) * factor) + addend;
    at = at + 1 == kTwisterWords ? 1 : at + 1;
  };
  for (uint32_t i = 0; i < kTwisterWords; ++i) mix(1664525, key[i % kKeyWords] + i % kKeyWords);
  for (uint32_t i = 1; i < kTwisterWords; ++i) mix(1566083941, -at);
  words[0] = 1U << 31;
  twister.position = kTwisterWords;
}

// Fills an array of uint32 with what `RandomState(seed).permutation` gives. NumPy waits for the
// memory of each swap in turn, and this asks for that of many at once.
void Permute(nb::handle array, const nb::bytes& seed) {
  const auto view = ViewIfPlain(array, DType::kUint32);
  if (!view || view->shape.size() != 1) throw nb::type_error("it is not a vector of uint32");
  Twister twister;
  Seed(twister, seed);
  std::mt19937 draw(twister);
  uint32_t* const items = reinterpret_cast<uint32_t*>(DataOf(array));
  const ReleasedGil released(-1);
  std::iota(items, items + view->shape[0], 0);
  std::array<uint32_t, 256> partners;
  for (int64_t last = view->shape[0] - 1; last > 0;) {
    // NumPy masks each draw to the bits of the last place, and draws again if it is beyond that.
    size_t count = 0;
    while (count < partners.size() && static_cast<int64_t>(count) < last) {
      const uint32_t most = last - count;
      partners[count] = draw() & (~0U >> __builtin_clz(most));
      count += partners[count] <= most;
    }
    for (size_t i = 0; i < count; ++i) __builtin_prefetch(items + partners[i]);
    for (size_t i = 0; i < count; ++i) std::swap(items[last--], items[partners[i]]);
  }
}

}  // namespace

void BindTwister(nb::module_& module) {
  module.def("seed_twister", [](uintptr_t address, const nb::bytes& seed) {
    Seed(*reinterpret_cast<Twister*>(address), seed);
  });
  module.def("permute", Permute);
}

}  // namespace tfplasma::python
