// Mutates valid input of each parser, under the address and undefined-behaviour sanitizers.
// Usage: parsers_fuzz_test [SECONDS SEED]. By default it makes a fixed number of seeded tries.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "cc/client/layout.h"
#include "cc/client/queue.h"

namespace tfplasma::internal {
namespace {

// The copy has no spare bytes, so that the sanitizer catches a read past its end.
struct Input {
  explicit Input(const std::string& text) : bytes(text.begin(), text.end()) {}
  operator std::string_view() const { return {bytes.data(), bytes.size()}; }
  std::vector<char> bytes;
};

void Touch(std::string_view bytes) {
  static volatile char sink;
  for (const char byte : bytes) sink = byte;
  static_cast<void>(sink);
}

bool ParseObject(std::string_view data, std::string_view metadata) {
  auto contents = ParseContents(data, metadata);
  if (!contents.ok()) return false;
  for (const Slot& slot : contents->slots) {
    const TensorView tensor{
        slot.dtype, slot.shape, {data.data() + slot.offset, static_cast<size_t>(slot.size)}};
    Touch(tensor.bytes);
    if (slot.dtype != DType::kString) continue;
    if (auto strings = DecodeStrings(tensor); strings.ok()) {
      for (const std::string_view text : *strings) Touch(text);
    }
  }
  return true;
}

bool ParseReply(std::string_view reply, const std::vector<TensorView>& tensors) {
  Reader reader(reply);
  Taken taken{};
  auto decoded = wire::Decode<wire::Taken>(reader);
  decoded.lent = false;  // There are no buffers to lend.
  if (!reader.ok() || !AssembleTaken(decoded, {{tensors[0]}, {tensors[1]}}, taken).ok())
    return false;
  for (const Value& value : taken.values) {
    for (const std::string_view piece : value.pieces) Touch(piece);
  }
  return true;
}

std::string ReplyOfABarrier(const std::vector<TensorView>& tensors) {
  wire::Taken taken;
  for (const TensorView& tensor : tensors)
    taken.components.push_back({"", tensor.dtype, Shape{tensor.shape[1]}});
  taken.indices = {0};
  taken.keys = {"key"};
  for (const uint32_t chunk : {0, 1}) taken.runs.push_back({wire::Run{chunk, 1, 1}});
  std::string reply;
  wire::Write(reply, taken);
  return reply;
}

Input Mutate(std::string text, std::mt19937_64& random) {
  constexpr int64_t kEdges[] = {
      0, 1, -1, 7, 64, 255, INT32_MAX, INT32_MIN, int64_t{1} << 32, INT64_MAX, INT64_MIN};
  for (int changes = random() % 4; changes > 0 && !text.empty(); --changes) {
    const size_t at = random() % text.size();
    if (const int kind = random() % 8; kind == 0) {
      text.resize(at);
    } else if (kind < 4) {
      text[at] = static_cast<char>(random());
    } else {
      std::memcpy(&text[at], &kEdges[random() % std::size(kEdges)],
                  std::min<size_t>(1 << random() % 4, text.size() - at));
    }
  }
  return Input(text);
}

int Fuzz(double seconds, uint64_t seed) {
  const Input numbers(std::string(24, 'n')), strings(EncodeStrings({"a", "", "long enough", "d"}));
  const std::vector<TensorView> both = {{DType::kFloat32, {2, 3}, numbers},
                                        {DType::kString, {2, 2}, strings}};
  std::vector<std::pair<std::string, std::string>> objects;
  for (const auto& tensors : {both, {both[0]}, {both[1]}, {both[0], both[0]}}) {
    std::vector<Slot> slots = SlotsFor(tensors);
    auto plan = MakePlan(slots, tensors.size() == 1 ? Grouping::kLone : Grouping::kList);
    Fill(objects.emplace_back(std::string(plan->data_size, 0), plan->metadata).first.data(), *plan,
         slots, tensors);
  }
  const std::string reply = ReplyOfABarrier(both);
  std::mt19937_64 random(seed);
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  long tries = 0, objects_accepted = 0, replies_accepted = 0;
  for (; tries < 100'000 || std::chrono::steady_clock::now() < end; ++tries) {
    const auto& [data, metadata] = objects[tries % objects.size()];
    objects_accepted += ParseObject(Mutate(data, random), Mutate(metadata, random));
    replies_accepted += ParseReply(Mutate(reply, random), both);
  }
  std::printf("seed %lu: of %ld tries, %ld objects and %ld replies were accepted\n", seed, tries,
              objects_accepted, replies_accepted);
  return std::min(objects_accepted, replies_accepted) == 0 ||
         std::max(objects_accepted, replies_accepted) == tries;
}

}  // namespace
}  // namespace tfplasma::internal

int main(int count, char** arguments) {
  return count == 3 ? tfplasma::internal::Fuzz(std::atof(arguments[1]), std::atoll(arguments[2]))
                    : tfplasma::internal::Fuzz(0, 1);
}
